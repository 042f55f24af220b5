import { useQuery } from "@tanstack/react-query";
import { useEffect, useLayoutEffect, useRef, useState } from "react";
import { api } from "../../api/client";
import { Empty, Loaded, Panel } from "../../ui/layout";
import { asShown, longestTail } from "./log-text";

async function partFrom(job: string, offset: number) {
  const { data = new ArrayBuffer(0), response } = await api.GET("/v1/jobs/{job}/logs", {
    params: { path: { job }, query: { offset } },
    parseAs: "arrayBuffer",
  });
  return { bytes: data, offset: Number(response.headers.get("Tranche-Offset")) };
}

/** Each call reads what is new, and returns the tail as it then stands. */
function follower(job: string): () => Promise<{ text: string; isCut: boolean }> {
  const decoder = new TextDecoder();
  let [next, text] = [0, ""];
  async function readOn() {
    // Past the end, the answer has only the length.
    const length = (await partFrom(job, Number.MAX_SAFE_INTEGER)).offset;
    while (next < length) {
      const part = await partFrom(job, Math.max(next, length - longestTail));
      if (part.bytes.byteLength === 0) break;
      text = (
        (part.offset > next ? "" : text) + decoder.decode(part.bytes, { stream: true })
      ).slice(-longestTail);
      next = part.offset + part.bytes.byteLength;
    }
    return { text: asShown(text), isCut: next > longestTail };
  }
  // A call that was given up on may still be reading.
  let last: ReturnType<typeof readOn> | undefined;
  return () => (last = last ? last.then(readOn, readOn) : readOn());
}

/** It keeps to the end, unless the reader has scrolled away from that. */
function Tail({ text }: { text: string }) {
  const box = useRef<HTMLPreElement>(null);
  const follows = useRef(true);
  useLayoutEffect(() => {
    if (follows.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text]);
  return (
    <pre
      ref={box}
      className="log"
      role="log"
      aria-label="Output"
      aria-live="off"
      tabIndex={0}
      onScroll={({ currentTarget: it }) => {
        follows.current = it.scrollHeight - it.scrollTop - it.clientHeight < 24;
      }}
    >
      {text}
    </pre>
  );
}

export function Log({ job, isOver }: { job: string; isOver: boolean }) {
  const [readOn] = useState(() => follower(job));
  const query = useQuery({
    queryKey: ["log", job],
    queryFn: readOn,
    gcTime: 0,
    refetchInterval: isOver ? false : 1000,
  });
  const { refetch } = query;
  useEffect(() => {
    if (isOver) void refetch();
  }, [isOver, refetch]);
  return (
    <Panel
      title="Log"
      actions={
        query.data?.isCut && (
          <small>
            The end of it. For all: <code>tranche logs {job}</code>
          </small>
        )
      }
    >
      <Loaded query={query}>
        {({ text }) =>
          text ? (
            <Tail text={text} />
          ) : (
            <Empty>{isOver ? "It wrote nothing." : "It has written nothing yet."}</Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}
