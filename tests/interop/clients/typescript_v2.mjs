import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

for (const target of JSON.parse(process.env.TARGETS)) {
  const client = new Client(
    { name: "interop", version: "1.0.0" },
    { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: "auto" } },
  );
  client.setRequestHandler("elicitation/create", async () => ({
    action: "accept",
    content: { name: "Ada", color: "red" },
  }));
  await client.connect(
    Array.isArray(target)
      ? new StdioClientTransport({ command: target[0], args: target.slice(1) })
      : new StreamableHTTPClientTransport(new URL(target)),
  );
  const { tools } = await client.listTools();
  const added = await client.callTool({ name: "add", arguments: { a: 1, b: 2 } });
  const routed = await client.callTool({
    name: "route",
    arguments: { region: "Zürich", priority: 1, dry_run: true },
  });
  const read = await client.readResource({ uri: "test://template/7/data" });
  const asked = await client.callTool({ name: "test_input_required_result_multi_round" });
  console.log(
    JSON.stringify({
      version: client.getNegotiatedProtocolVersion(),
      tools: tools.map((tool) => tool.name),
      sum: added.structuredContent.sum,
      texts: [routed.content[0].text, read.contents[0].text, asked.content[0].text],
    }),
  );
  await client.close();
}
