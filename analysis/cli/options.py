"""The options of the `h0` command. Nothing heavy is imported, so that help is instant.

An option that is not given stays None, so that the library can refuse one that it would not use.
"""

from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from typing import Any

from analysis import __version__
from analysis.estimators.gp.kernels import KERNELS, MEANS

DEFAULT = " (default: %(default)s)"
_SOURCE = "the chronometers: a file, or the bundled cc33 or cc-latest"
PROBES = "desi-dr2 desi-dr1 pantheon-plus pantheon-plus-sh0es des-dovekie union3 sh0es bbn cmb"
_PROBE_LIST = PROBES.replace(" ", ", ")
_MODELS = "flat-lcdm (default), lcdm (curved), wcdm, cpl, or FILE.py:NAME for your own"


class Once(Action):
    """Refuses a second value, which argparse would let replace the first."""

    def __call__(self, parser: Any, found: Namespace, value: Any, option: Any = None) -> None:
        if getattr(found, self.dest) is not None:
            raise ArgumentError(self, "may be given only once")
        setattr(found, self.dest, value)


class OfBaoFile(Action):
    """Collects values, each with the index of the --bao file that came before it."""

    def __call__(self, parser: Any, found: Namespace, value: Any, option: Any = None) -> None:
        setattr(found, self.dest, [*getattr(found, self.dest), (len(found.bao) - 1, value)])


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def count_or_all(text: str) -> int | str:
    return text if text == "all" else whole_number(text)


def fraction(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def pair(text: str) -> tuple[float, float]:
    low, high = map(float, text.split(","))
    return low, high


def named_range(text: str) -> tuple[str, float, float]:
    name, equals, limits = text.rpartition("=")
    if not equals or limits.count(",") != 1:
        raise ArgumentTypeError(f"write {text!r} as NAME=LOW,HIGH, such as desi-dr2=0.6,3")
    return name, *pair(limits)


def _add_data(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("data").add_argument
    add("--columns", action=Once, help="the roles of the file's columns, as in z=1,H=3,sigma=4")
    add("--covariance", action=Once, metavar="FILE", help="a covariance or correlation matrix")
    add("--add", action="append", default=[], metavar="FILE", help="append its rows; repeatable")
    for option, purpose in (
        ("--select", "keep only such rows, as in 'z<1.5'"),
        ("--drop", "leave out such rows, as in author=Simon"),
        ("--systematics-rows", "add the systematics only to such rows"),
    ):
        add(option, action="append", default=[], metavar="CONDITION", help=f"{purpose}; repeatable")
    add("--systematics", choices=["none", "moresco2020"], help="cc-latest has them by default")
    scales = ["fitted", "measured"]
    add("--systematics-scale", choices=scales, help="which H the systematics multiply")


def _add_likelihood(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("other probes").add_argument
    repeated = partial(add, action="append", default=[])
    of_bao = partial(add, action=OfBaoFile, default=[])
    add_file = partial(add, action=Once, metavar="FILE")
    repeated("--with", dest="probes", metavar="NAMES", help=f"a comma list of {_PROBE_LIST}")
    repeated("--bao", metavar="FILE", help="BAO measurements; repeatable")
    of_bao("--bao-covariance", metavar="FILE", help="for the last --bao, if that has no errors")
    of_bao("--bao-fiducial-rd", type=float, metavar="MPC", help="the r_d that scales that file")
    add_file("--supernovae", help="magnitudes or distance moduli")
    add_file("--supernovae-covariance", help="their total covariance, if the file has no errors")
    add_file("--supernovae-systematics", help="a covariance to add to the errors in the file")
    add("--supernovae-calibrators", action="store_true", help="use the file's Cepheid distances")
    cut = "keep only a probe's rows between these redshifts; repeatable"
    repeated("--probe-z", type=named_range, metavar="NAME=LOW,HIGH", help=cut)
    priors = (
        "as in H0=uniform:40,100, Om0=normal:0.315,0.007[,LOW,HIGH], rd=loguniform:100,200 "
        "or Om0=0.315 to fix it; repeatable. A prior frees Ok0, epsilon or error_scale"
    )
    parser.add_argument("--prior", action="append", default=[], help=priors)
    parser.add_argument("--seed", type=whole_number, default=0, help="the random seed" + DEFAULT)


def _add_methods(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("methods").add_argument
    add("--method", action=Once, help="all (default), or some of exact,emcee,maf,gp,gp-opt")
    add("--model", action=Once, help=f"for exact, emcee and maf: {_MODELS}")
    add("--kernel", action=Once, metavar="NAME", help=f"for the GPs: {', '.join(KERNELS)}")
    add("--mean", action=Once, metavar="NAME", help=f"for the GPs: {', '.join(MEANS)}")
    add = parser.add_argument_group("running a study").add_argument
    add("--jobs", type=whole_number, help="local processes (default: every core)")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler to use instead")


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="h0",
        description="The Hubble constant from a table of cosmic chronometer H(z).",
        epilog="Start with: h0 fit cc-latest",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=f"h0 {name}: {summary}.")
        sub.add_argument(
            "source", metavar="SOURCE", nargs=None if name == "data" else "?", help=_SOURCE
        )
        _add_data(sub)
        if name != "data":
            _add_likelihood(sub)
        if name not in ("data", "compare", "forecast"):
            _add_methods(sub)
        if name != "report":
            sub.add_argument("--json", action="store_true", help="print JSON instead of text")
        sub.add_argument("--out", metavar="DIR", required=name == "report", help="write files here")
        return sub

    command("data", "show the table as it was read")
    command("fit", "estimate the Hubble constant")

    add = command("compare", "rank models by their evidence, AIC and BIC").add_argument
    add("--model", action="append", required=True, help="once for each model; see h0 fit --help")
    add("--baseline", action=Once, metavar="MODEL", help="default: flat-lcdm, or else the first")

    summary = "predict the error from new points, alone or with SOURCE"
    add = command("forecast", summary).add_argument
    add("--points", type=whole_number, required=True, help="the number of new points")
    add("--precision", type=fraction, required=True, help="their error, as in 5%% or 0.05")
    add("--z-range", type=pair, default="0.07,2", metavar="LOW,HIGH", help="redshifts" + DEFAULT)
    add("--model", action=Once, help=_MODELS)

    add = command("mrsa", "fit many subsets of the table").add_argument
    regions = ["all", "low", "high"]
    add("--region", choices=regions, default="all", help="where to drop rows" + DEFAULT)
    add("--keep", type=whole_number, help="rows of the region to keep (default: the paper's share)")
    add("--draws", type=count_or_all, default=1000, help="a number of subsets, or all" + DEFAULT)
    add("--always", action=Once, metavar="CONDITION", help="never drop such rows, as in z=1.53")

    add = command("influence", "leave out one row at a time").add_argument
    add("--by", action=Once, metavar="COLUMN", help="leave out together the rows with one value")

    add = command("simulate", "measure bias and coverage on mock tables").add_argument
    add("--truth", default="lcdm", help="lcdm, gp or evolving" + DEFAULT)
    recipes = "realistic, paper, paper-noisy or paper-printed"
    add("--recipe", default="realistic", help=recipes + DEFAULT)
    add("--draws", type=whole_number, default=100, help="the number of mocks" + DEFAULT)
    add("--real-probes", action="store_true", help="keep BAO and supernovae as they were measured")

    add = command("report", "write the fit and every study as one web page").add_argument
    add("--draws", type=whole_number, default=200, help="subsets or mocks in each study" + DEFAULT)

    summary = "fit several models to several combinations of data, as a TOML file asks"
    add = commands.add_parser("run", help=summary, description=f"h0 run: {summary}.").add_argument
    add("file", metavar="FILE.toml", help="the models, the priors and the data")
    add("--jobs", type=whole_number, help="local processes (default: every core)")
    add("--json", action="store_true", help="print JSON instead of text")
    add("--out", metavar="DIR", help="write the table, the figures and a page here")
    return parser
