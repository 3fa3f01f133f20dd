// A small UniClip host. It holds no rule of its own: each command is one operation.
//
//   uniclip start
//   socket=$(uniclip --json status | jq -r .socket)
//   UNICLIP_PASSPHRASE=... node host.mjs "$socket" join CODE_OR_INVITATION NAME
//   node host.mjs "$socket" send "hello from Node"
//   node host.mjs "$socket" follow
import { once } from "node:events";
import { Client } from "./client.mjs";

const print = (value) => console.log(JSON.stringify(value));

const commands = {
  async join(client, invitation, name) {
    const passphrase = process.env.UNICLIP_PASSPHRASE;
    const result = await client.execute({ type: "JoinSpace", invitation, device_name: name, passphrase });
    if (result.type === "JoinRefused") throw new Error(result.advice);
    print(result);
  },

  async send(client, text) {
    print(await client.execute({ type: "SendText", text }));
  },

  async follow(client) {
    client.on("event", (event) => {
      if (event.type === "ClipReceived") showClip(client, event).catch(fail);
    });
    await client.subscribe();
    print({ following: true });
    await once(client, "close");
  },
};

async function showClip(client, { entry_id, device }) {
  const snapshot = await client.execute({ type: "Paste", entry_id });
  const plain = snapshot.representations?.find(({ mime }) => mime === "text/plain");
  print({ device, text: plain ? Buffer.from(plain.data, "base64").toString() : null });
}

function fail(error) {
  console.error(error.message);
  process.exitCode = 1;
}

async function main([path, name, ...args]) {
  if (!Object.hasOwn(commands, name ?? "")) throw new Error("Usage: host.mjs SOCKET join|send|follow ...");
  const client = await Client.connect(path);
  try {
    await commands[name](client, ...args);
  } finally {
    client.close();
  }
}

await main(process.argv.slice(2)).catch(fail);
