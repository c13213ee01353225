// Structured output, logs, progress, changes and input on the TypeScript SDK 2.x.
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import * as sdk from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const port = process.argv[2];
const notes = [];
const say = (text) => ({ content: [{ type: "text", text }] });
const Order = z.object({ size: z.enum(["small", "large"]), at: z.tuple([z.number(), z.number()]) });
const Shard = z.object({
  number: z.int().meta({ "x-mcp-header": "Shard" }).optional(),
  fast: z.boolean().meta({ "x-mcp-header": "Fast" }).optional(),
});

async function work({ seconds }, { mcpReq }) {
  const progressToken = mcpReq._meta?.progressToken;
  await mcpReq.log("info", "Starting.");
  for (let progress = 0; progress < seconds / 0.02 && !mcpReq.signal.aborted; progress++) {
    if (progressToken !== undefined) {
      await mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress } });
    }
    await sleep(20);
  }
  return say("Done.");
}

const asking = (request) => (context) =>
  sdk.inputResponse(context.mcpReq.inputResponses, "it").kind !== "missing"
    ? say("Answered.")
    : sdk.inputRequired({ inputRequests: { it: request } });

function build() {
  const server = new sdk.McpServer({ name: "busy", version: "1.0.0" }, { capabilities: { logging: {} } });
  const addNote = (name) => server.registerTool(name, {}, () => say(name));
  notes.forEach(addNote);
  server.registerTool("note", {}, () => {
    notes.push(`note_${notes.length}`);
    if (port) handler.notify.toolsChanged();
    else addNote(notes.at(-1));
    return say("Noted.");
  });
  server.registerTool("order", { inputSchema: Order, outputSchema: Order }, (order) => ({
    ...say(JSON.stringify(order)),
    structuredContent: order,
  }));
  server.registerTool("shard", { inputSchema: Shard }, () => say("Routed."));
  server.registerTool("work", { inputSchema: z.object({ seconds: z.number() }) }, work);
  server.registerTool("test_error_handling", {}, () => {
    throw new Error("It always fails.");
  });
  const messages = [{ role: "user", content: { type: "text", text: "Hello?" } }];
  const terms = { message: "Read the terms.", url: "https://example.com/terms" };
  server.registerTool("think", {}, asking(sdk.inputRequired.createMessage({ messages, maxTokens: 9 })));
  server.registerTool("visit", {}, asking(sdk.inputRequired.elicitUrl(terms)));
  return server;
}

const handler = sdk.createMcpHandler(build);
if (port) {
  const { toNodeHandler } = await import("@modelcontextprotocol/node");
  createServer(toNodeHandler(handler)).listen(Number(port), "127.0.0.1");
} else {
  serveStdio(build);
}
