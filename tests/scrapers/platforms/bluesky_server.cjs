// Starts Bluesky's own PLC, PDS and AppView, fills them, and prints what they were given.
const { TestPlc, TestBsky, TestPds, mockNetworkUtilities } = require("@atproto/dev-env");

async function start(dbPostgresUrl) {
  const plc = await TestPlc.create({});
  const bsky = await TestBsky.create({
    port: 2584,
    plcUrl: plc.url,
    pdsPort: 2583,
    repoProvider: "ws://localhost:2583",
    dbPostgresUrl,
    dbPostgresSchema: "appview",
  });
  const pds = await TestPds.create({
    port: 2583,
    didPlcUrl: plc.url,
    bskyAppViewUrl: bsky.url,
    bskyAppViewDid: bsky.serverDid,
    modServiceUrl: bsky.url,
    modServiceDid: bsky.serverDid,
    rateLimitsEnabled: true,
  });
  mockNetworkUtilities(pds, bsky);
  return pds;
}

async function join(pds, name, profile = {}) {
  const agent = pds.getClient();
  await agent.createAccount({ handle: `${name}.test`, email: `${name}@example.test`, password: name });
  await agent.upsertProfile(() => ({ displayName: `Birds ${name}`, ...profile }));
  return agent;
}

async function main() {
  const pds = await start(process.argv[2]);
  const labels = { $type: "com.atproto.label.defs#selfLabels", values: [{ val: "!no-unauthenticated" }] };
  const alice = await join(pds, "alice");
  const bob = await join(pds, "bob");
  const shy = await join(pds, "shy", { labels });
  const left = await join(pds, "left");
  const banned = await join(pds, "banned");
  const quiet = [];
  for (let number = 0; number < 6; number++) quiet.push(await join(pds, `quiet${number}`));

  const posts = {};
  const post = async (agent, record) => {
    const createdAt = record.createdAt ?? new Date().toISOString();
    const made = await agent.post({ ...record, createdAt });
    if (agent === alice || agent === bob) posts[made.uri] = Math.floor(Date.parse(createdAt) / 1000);
    return made;
  };
  for (let hour = 0; hour < 230; hour++) {
    await post(alice, { text: `Post ${hour}`, createdAt: new Date(1.7e12 + hour * 3.6e6).toISOString() });
  }
  await post(alice, { text: "From the future", createdAt: "2099-01-01T00:00:00.000Z" });
  const root = await post(alice, { text: "Discussed" });
  let parent = root;
  for (const text of ["First level", "Second level", "Third level"]) {
    parent = await post(bob, { text, reply: { root, parent } });
  }
  await post(shy, { text: "Not for the public", reply: { root, parent: root } });
  await post(bob, { text: "A quote", embed: { $type: "app.bsky.embed.record", record: root } });
  await bob.like(root.uri, root.cid);
  const repost = await bob.repost(root.uri, root.cid);

  await left.com.atproto.server.deactivateAccount({});
  await pds.getClient().com.atproto.admin.updateSubjectStatus(
    { subject: { $type: "com.atproto.admin.defs#repoRef", did: banned.did }, takedown: { applied: true } },
    { encoding: "application/json", headers: pds.adminAuthHeaders() },
  );
  const dids = { shy: shy.did, left: left.did, banned: banned.did };
  const readable = { alice: alice.did, bob: bob.did };
  console.log(JSON.stringify({ posts, root: root.uri, repost: repost.uri, dids, readable, quiet: quiet.map((each) => each.did) }));
  // Each line of input asks for another post.
  process.stdin.on("data", async () => console.log(JSON.stringify((await post(quiet[0], { text: "News" })).uri)));
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
