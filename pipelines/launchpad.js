// Makes a name that is typed into the launchpad's Partition box the partition of the run.
// Dagster goes on showing such a name, but launches the partition that was last picked from its list.
(() => {
  const TAG = "dagster/partition";
  let box = null;

  document.addEventListener("input", ({ target }) => {
    if (target.placeholder === "Partition") box = target;
  }, true);

  // Picking from the list replaces the box, so one that is still on the page holds typed text.
  const typedName = () => box?.isConnected && box.value.trim();
  const studyNamesItsDataset = () =>
    location.pathname.includes("/jobs/study/") &&
    /\bdataset['"]?: *['"]?\w/.test(document.querySelector(".cm-s-config-editor")?.CodeMirror.getValue());

  // With either kind of name, Dagster's warning of a run without a partition would be false.
  new MutationObserver(() => {
    if (!typedName() && !studyNamesItsDataset()) return;
    for (const dialog of document.querySelectorAll("[role=dialog]:not([data-answered])")) {
      if (dialog.textContent.includes("launch a run without a partition")) {
        dialog.dataset.answered = "";
        [...dialog.querySelectorAll("button")].find((each) => each.textContent === "Confirm").click();
      }
    }
  }).observe(document, { childList: true, subtree: true });

  const send = window.fetch;
  window.fetch = (address, request) => {
    const typed = typedName();
    if (!typed || !String(request?.body).includes('"operationName":"LaunchPipelineExecution"')) {
      return send(address, request);
    }
    const body = JSON.parse(request.body);
    const metadata = (body.variables.executionParams.executionMetadata ??= {});
    const others = (metadata.tags ?? []).filter(({ key }) => key !== TAG && !key.startsWith(`${TAG}/`));
    metadata.tags = [...others, { key: TAG, value: typed }];
    return send(address, { ...request, body: JSON.stringify(body) });
  };
})();
