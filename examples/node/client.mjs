// A client of the UniClip daemon's socket. docs/socket.md describes the protocol.
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import net from "node:net";

const VERSION = "0.1";

export class UniClipError extends Error {
  constructor({ code, category, advice, retryable = false }) {
    super(advice);
    Object.assign(this, { code, category, retryable });
  }
}

/** After `subscribe()`, emits "event" for each of the engine's events. Emits "close" at the end. */
export class Client extends EventEmitter {
  #socket;
  #chunks = [];
  #buffered = 0;
  #size = null;
  #waiting = new Map();
  #lastId = 0;

  /** `path` is the `socket` field of `uniclip --json status`. */
  static async connect(path) {
    // On Windows the path is a file that names a port, and a token for each end.
    const [port, token, daemonToken] = process.platform === "win32" ? JSON.parse(readFileSync(path)) : [];
    const socket = port ? net.connect(port, "127.0.0.1") : net.connect(path);
    await once(socket, "connect");
    const client = new Client(socket);
    const welcome = await client.#exchange(0, { type: "Hello", token });
    if (welcome.token !== daemonToken || !welcome.version.startsWith(`${VERSION}.`)) {
      client.close();
      throw new Error(`This host needs a UniClip daemon of version ${VERSION}.`);
    }
    return client;
  }

  constructor(socket) {
    super();
    this.#socket = socket;
    socket.on("data", (chunk) => this.#receive(chunk));
    socket.on("error", () => {}); // "close" follows.
    socket.on("close", () => {
      for (const { reject } of this.#waiting.values()) reject(new Error("The daemon has gone."));
      this.emit("close");
    });
  }

  /** Runs an operation, such as `{type: "SendText", text: "hello"}`, and gives its result. */
  async execute(operation) {
    const id = ++this.#lastId;
    return (await this.#exchange(id, { type: "Call", id, operation })).result ?? null;
  }

  async subscribe() {
    const id = ++this.#lastId;
    await this.#exchange(id, { type: "Subscribe", id });
  }

  close() {
    this.#socket.destroy();
  }

  #exchange(id, message) {
    if (this.#socket.destroyed) return Promise.reject(new Error("The daemon has gone."));
    const body = Buffer.from(JSON.stringify(message));
    const length = Buffer.alloc(4);
    length.writeUInt32BE(body.length);
    this.#socket.write(Buffer.concat([length, body]));
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  #receive(chunk) {
    this.#chunks.push(chunk);
    this.#buffered += chunk.length;
    while (this.#buffered >= (this.#size ?? 4)) {
      if (this.#size === null) {
        this.#size = this.#take(4).readUInt32BE();
      } else {
        const body = this.#take(this.#size);
        this.#size = null;
        this.#dispatch(JSON.parse(body));
      }
    }
  }

  #take(count) {
    const all = this.#chunks.length === 1 ? this.#chunks[0] : Buffer.concat(this.#chunks);
    this.#chunks = [all.subarray(count)];
    this.#buffered -= count;
    return all.subarray(0, count);
  }

  #dispatch(frame) {
    if (frame.type === "Announcement") return this.emit("event", frame.event);
    const id = frame.id ?? 0; // The answer to Hello has no id.
    const { resolve, reject } = this.#waiting.get(id);
    this.#waiting.delete(id);
    const failure = frame.type === "Failure" ? frame : frame.failure;
    return failure ? reject(new UniClipError(failure)) : resolve(frame);
  }
}
