// Makes a name that is typed into the launchpad's Partition box the partition of the run.
// Dagster goes on showing such a name, but launches the partition that was last picked from its list.
(() => {
  const TAG = "dagster/partition";
  let box = null;

  document.addEventListener("input", ({ target }) => {
    if (target.placeholder === "Partition") box = target;
  }, true);

  const send = window.fetch;
  window.fetch = (address, request) => {
    // Picking from the list replaces the box, so one that is still on the page holds typed text.
    const typed = box?.isConnected && box.value.trim();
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
