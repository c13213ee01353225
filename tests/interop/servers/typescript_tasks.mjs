// The TypeScript SDK's Tasks extension, with its defaults. Serves stdio, or HTTP when given a port.
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { InMemoryTaskStore, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const store = new InMemoryTaskStore();
const say = (text) => ({ content: [{ type: "text", text }] });
const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
const form = (message) => ({ method: "elicitation/create", params: { message, requestedSchema } });

const jobs = {
  slow: (task) => setTimeout(100).then(() => task.complete(say("Done."))),
  tool_error: (task) => task.complete({ ...say("No."), isError: true }),
  protocol_error: (task) => task.fail({ code: -32603, message: "Broken" }),
  ask: (task) =>
    task.requireInput({ a: form("Who?"), b: form("Who else?") }).then(() => task.complete(say("Hi."))),
};

function build() {
  const tasks = new TasksExtension(store);
  const server = new McpServer({ name: "tasks", version: "1.0.0" }, { extensions: [tasks] });
  server.registerTool("direct", {}, () => say("Done."));
  for (const [name, job] of Object.entries(jobs)) {
    server.registerTool(name, {}, async (context) => {
      const created = await tasks.create(context);
      // A job that is cancelled rejects.
      job(store.handle(created.taskId)).catch(() => {});
      return created;
    });
  }
  return server;
}

const port = process.argv[2];
if (port === undefined) serveStdio(build);
else createServer(toNodeHandler(createMcpHandler(build))).listen(Number(port), "127.0.0.1");
