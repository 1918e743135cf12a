// A socket that reconnects, and notices when it has died without closing.

// The server sends a heartbeat after 15 s of quiet.
const LONGEST_SILENCE_MS = 35_000;
const TOO_LARGE = 1009;
const SIGNED_OUT = 4401;
const GONE = 4404;

export class Socket {
  /** @type {WebSocket | null} */
  #socket = null;
  #failures = 0;
  #timer = 0;
  #parts = "";
  #longest = { id: "", length: 0 };
  #handlers;
  /** @type {Map<string, (answer: any) => void>} */
  #waiting = new Map();

  /** @param {{path: () => string, onFrame: (frame: any) => void, onStatus: (online: boolean) => void, onGone: () => void}} handlers */
  constructor(handlers) {
    this.#handlers = handlers;
    addEventListener("online", () => this.reconnect());
    addEventListener("offline", () => this.#lose());
    addEventListener("pageshow", (event) => {
      if (event.persisted) this.reconnect();
    });
    this.reconnect();
  }

  /** @param {{id?: string, [key: string]: unknown}} frame @returns {boolean} Whether it could be sent. */
  send(frame) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return false;
    const text = JSON.stringify(frame);
    if (text.length > this.#longest.length) this.#longest = { id: frame.id ?? "", length: text.length };
    this.#socket.send(text);
    return true;
  }

  /** @param {{id: string, [key: string]: unknown}} frame @returns {Promise<any>} Its answer, or null if the socket is lost. */
  request(frame) {
    if (this.#socket?.readyState === WebSocket.CONNECTING && this.#failures === 0) {
      this.#socket.addEventListener("open", () => this.send(frame)); // As just after the page has loaded.
    } else if (!this.send(frame)) {
      return Promise.resolve(null);
    }
    return new Promise((resolve) => this.#waiting.set(frame.id, resolve));
  }

  reconnect() {
    this.#drop();
    const socket = new WebSocket(location.origin.replace("http", "ws") + this.#handlers.path());
    socket.onopen = () => this.#handlers.onStatus(true);
    socket.onmessage = (event) => this.#receive(JSON.parse(event.data));
    socket.onclose = ({ code, reason }) => {
      // The server never read that frame's id. Left unanswered, it would be sent again at each reconnection.
      if (code === TOO_LARGE) this.#receive({ type: "error", id: this.#longest.id, message: reason });
      if (code === SIGNED_OUT) location.reload();
      else if (code === GONE) this.#handlers.onGone();
      else this.#lose();
    };
    this.#socket = socket;
    this.#after(LONGEST_SILENCE_MS, () => this.#lose());
  }

  /** @param {any} frame */
  #receive(frame) {
    this.#failures = 0;
    this.#after(LONGEST_SILENCE_MS, () => this.#lose());
    this.#waiting.get(frame.id)?.(frame);
    if (this.#waiting.delete(frame.id)) return;
    if (frame.type !== "part") return this.#handlers.onFrame(frame);
    this.#parts += frame.text;
    if (frame.last) {
      const whole = this.#parts;
      this.#parts = "";
      this.#handlers.onFrame(JSON.parse(whole));
    }
  }

  #lose() {
    this.#drop();
    this.#handlers.onStatus(false);
    const delay = Math.min(250 * 2 ** this.#failures++, 4000) * (0.5 + Math.random() / 2);
    this.#after(delay, () => this.reconnect());
    if (this.#failures % 3 === 0) reloadIfSignedOut();
  }

  #drop() {
    this.#longest = { id: "", length: 0 };
    this.#parts = "";
    for (const resolve of this.#waiting.values()) resolve(null);
    this.#waiting.clear();
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = null;
  }

  /** @param {number} delay @param {() => void} action */
  #after(delay, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, delay);
  }
}

/** A refused handshake looks the same as an outage, so ask over HTTP. */
async function reloadIfSignedOut() {
  const response = await fetch(location.pathname, { method: "HEAD", redirect: "manual" }).catch(() => null);
  if (response?.type === "opaqueredirect" || response?.status === 403) location.reload();
}
