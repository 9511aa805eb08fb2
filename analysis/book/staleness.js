// Marks the text of a chapter in JupyterLab as out of date until everything above it has run in order.
//
// JupyterLab keeps a paragraph's numbers until that paragraph is run again, whatever has happened
// to the code since. Running a cell also clears its output, so the watcher and its style are put in
// the browser's page, where they outlive the output that brought them and the kernel.
{
  const STYLE = `
    .jp-OutputArea-child:has(.h0-unread, .h0-read) { display: none }
    .jp-MarkdownCell[data-stale] .myst {
      & :is(.finding, figure) { display: none }
      & > * { opacity: 0.5 }
      &::before {
        content: "Any results here are out of date. Mend any cell that failed, then run all cells.";
        color: var(--jp-error-color1);
        font-weight: bold;
      }
    }`;
  const notebook = document.currentScript.closest(".jp-Notebook");
  const outdated = new WeakSet(); // Cells that last ran before one above them did.

  const update = () => {
    let isRunningAbove = false;
    let isStale = false;
    for (const cell of notebook.querySelectorAll(".jp-Cell")) {
      if (!cell.matches(".jp-CodeCell")) {
        cell.toggleAttribute("data-stale", isStale);
        continue;
      }
      const prompt = cell.querySelector(".jp-InputPrompt")?.textContent ?? "";
      if (prompt.includes("*")) {
        outdated.delete(cell);
        isRunningAbove = true;
      } else if (isRunningAbove) {
        outdated.add(cell);
      }
      const hasRun = /\d/.test(prompt) && !outdated.has(cell);
      const isEdited = cell.matches(".jp-mod-dirty");
      // A traceback differs from a warning by its red text.
      const hasFailed = cell.querySelector(".jp-OutputArea .ansi-red-fg");
      // `Page` leaves these marks. They tell whether the text has fetched the cell's new results.
      const isUnread = cell.querySelector(".h0-unread") && !cell.querySelector(".h0-read");
      const isEmpty = cell.querySelector(".cm-content")?.textContent.trim() === "";
      isStale ||= !isEmpty && Boolean(!hasRun || isEdited || hasFailed || isUnread);
    }
  };

  if (notebook && !notebook.dataset.watched) {
    notebook.dataset.watched = "true";
    document.head.append(Object.assign(document.createElement("style"), { textContent: STYLE }));
    const changes = { subtree: true, childList: true, attributeFilter: ["class"] };
    new MutationObserver(update).observe(notebook, changes);
    update();
  }
}
