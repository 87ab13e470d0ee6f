// A task's log, with a heading for each attempt.
import { useMemo } from "preact/hooks";
import { get } from "../lib/api";
import { formatFullTime } from "../lib/format";
import { usePolling } from "../lib/polling";
import { buildPath } from "../lib/router";
import { isFinal } from "../lib/statuses";
import { parseTerminalText, removeControlCodes } from "../lib/terminal";
import type { Task } from "../lib/types";
import { Card, Empty, Loaded } from "../ui/layout";
import { TextActions } from "../ui/values";

interface AttemptLog {
  number: number;
  started_at: string;
  text: string;
}

function AttemptSection({ number, started_at, text }: AttemptLog) {
  const spans = useMemo(() => parseTerminalText(text).map((span) => (span.tone ? <span class={span.tone}>{span.text}</span> : span.text)), [text]);
  return <><strong class="log-heading">Attempt {number} · {formatFullTime(started_at)}</strong>{spans}</>;
}

function LogCard({ id, attempts }: { id: string; attempts: AttemptLog[] }) {
  const rawText = attempts.map(({ text }) => text).join("");
  const plainText = useMemo(() => removeControlCodes(rawText), [rawText]);
  return (
    <Card title="Log" aside={<TextActions text={plainText} file={`${id}.log`} fileText={rawText} />}>
      <pre class="log" tabIndex={0}><span>{attempts.map((attempt) => <AttemptSection key={attempt.number} {...attempt} />)}</span></pre>
    </Card>
  );
}

export function TaskLog({ task }: { task: Task }) {
  const live = usePolling(() => get<{ attempts: AttemptLog[] }>(buildPath("tasks", task.id, "log", "attempts")), isFinal(task), isFinal(task));
  return (
    <Loaded live={live}>
      {({ attempts }) => attempts.length > 0 ? <LogCard id={task.id} attempts={attempts} /> : (
        <Card><Empty title="The log is empty"><p>What a program writes to its standard error appears here.</p></Empty></Card>
      )}
    </Loaded>
  );
}
