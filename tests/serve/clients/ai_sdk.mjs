// The AI SDK with its default provider for OpenAI. `test_ai_sdk.py` runs this, and judges what it prints.
import { createOpenAI } from "@ai-sdk/openai";
import { Output, generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const { TOKENMASK_URL: baseURL, TOKENMASK_KEY: apiKey } = process.env;
let references = 0;
const counting = (url, request) => {
  references += request.body.split('"item_reference"').length - 1;
  return fetch(url, request);
};
const model = createOpenAI({ baseURL, apiKey, fetch: counting })("any");
const settings = { model, temperature: 0, maxRetries: 0, maxOutputTokens: 60 };

const fact = { role: "user", content: "Maria is 34 years old. Say OK." };
const first = await generateText({ ...settings, maxOutputTokens: 8, messages: [fact] });
const second = streamText({
  ...settings,
  messages: [fact, ...first.response.messages, { role: "user", content: "Give her name and age as JSON." }],
  output: Output.object({ schema: z.object({ name: z.string(), age: z.number().int() }) }),
});
const person = await second.output;

const cities = [];
const weather = tool({
  inputSchema: z.object({ city: z.enum(["Oslo", "Paris"]) }),
  execute: ({ city }) => (cities.push(city), "Rain."),
});
const agent = await generateText({
  ...settings,
  prompt: "How is the weather in Oslo?",
  tools: { weather },
  prepareStep: ({ stepNumber }) => ({ toolChoice: stepNumber ? "none" : { type: "tool", toolName: "weather" } }),
  stopWhen: stepCountIs(2),
});

console.log(JSON.stringify({ person, references, cities, steps: agent.steps.length, answer: agent.text }));
