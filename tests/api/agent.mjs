// Drives the real AG-UI client. Each line of input is one run. Each event, and then the outcome, is a line of output.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const [url, token, threadId] = process.argv.slice(2);
const agent = new HttpAgent({ url, threadId, headers: { Authorization: `Bearer ${token}` } });
const say = (value) => void process.stdout.write(`${JSON.stringify(value)}\n`);

for await (const line of createInterface({ input: process.stdin })) {
  const { message, forgets, ...parameters } = JSON.parse(line);
  if (forgets) agent.setMessages([]);
  if (message) agent.addMessage({ role: "user", ...message });
  const error = await agent.runAgent(parameters, { onEvent: ({ event }) => say(event) }).then(() => null, String);
  say({ type: "outcome", error, messages: agent.messages, interrupts: agent.pendingInterrupts });
}
