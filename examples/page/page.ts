/// <reference lib="dom" />

import { probe, SparkClient } from "../../mod.ts";
import type * as jobs from "./jobs.ts";

type Show = (text: string) => void;

/** Runs `action` when a form is submitted. What it shows or throws appears in the form, as text. */
function onSubmit(id: string, action: (fields: FormData, show: Show) => Promise<void>): Show {
  const form = document.querySelector<HTMLFormElement>(`#${id}`)!;
  const [button, output] = [form.querySelector("button")!, form.querySelector("output")!];
  const show = (text: string, hasFailed = false) => {
    output.textContent = text;
    output.classList.toggle("failed", hasFailed);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    button.disabled = true;
    show("");
    action(new FormData(form), show)
      .catch((error) => show(error.message, true))
      .finally(() => button.disabled = false);
  };
  return show;
}

async function session(query = "", method = "GET"): Promise<string> {
  const response = await fetch(`/session${query}`, { method });
  if (!response.ok) throw new Error(await response.text());
  const { user } = await response.json();
  return user === undefined ? "Not signed in" : `Signed in as ${user}`;
}

const showAccount = onSubmit("account", async (fields, show) => {
  show(await session(`?name=${encodeURIComponent(`${fields.get("user")}`)}`, "POST"));
});

onSubmit("job", async (fields, show) => {
  const bar = document.querySelector("progress")!;
  const cancel = document.querySelector<HTMLButtonElement>("#cancel")!;
  bar.value = 0;
  // The browser sends the cookie with the WebSocket's request.
  const driver = `${location.origin.replace("http", "ws")}/driver`;
  const spark = await SparkClient.connect<typeof jobs>(driver);
  try {
    const handle = spark.submit("primesBelow", Number(fields.get("limit")));
    cancel.onclick = () => handle.cancel();
    cancel.disabled = false;
    for await (const { state, completedTasks, totalTasks } of handle.progress()) {
      bar.value = completedTasks / (totalTasks || 1);
      show(`${state}: ${completedTasks} of ${totalTasks} tasks`);
    }
    const { count, user } = await handle.result;
    show(`${count.toLocaleString("en")} primes, counted for ${user}`);
  } finally {
    cancel.disabled = true;
    await spark.close();
  }
});

onSubmit("daemon", async (fields, show) => {
  const [endpoint, start] = [`${fields.get("endpoint")}`, performance.now()];
  await probe(`${fields.get("gateway")}`, { endpoint, timeoutMs: 10_000 });
  show(`${endpoint} answered in ${Math.round(performance.now() - start)} ms`);
});

showAccount(await session());
