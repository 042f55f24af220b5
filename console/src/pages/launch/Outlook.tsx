import { useEffect, useState } from "react";
import { api } from "../../api/client";
import { holdings, useLive } from "../../api/queries";
import type { Project, Schemas } from "../../api/types";
import { counted, duration, number, rate } from "../../format";
import { Empty, Facts, Loaded } from "../../ui/layout";
import { QuotaBar } from "../../ui/marks";
import { Notice } from "../../ui/messages";
import { instanceOf, jobOf, type Order } from "./order";

/** The value, once it has stayed the same for a moment. */
function useSettled<Value>(value: Value): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 250);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

function preview(order: Order) {
  // What is still blank has no bearing on the answer.
  return order.kind === "job"
    ? api.POST("/v1/job-previews", { body: jobOf({ ...order, command: "true" }) })
    : api.POST("/v1/instance-previews", {
        body: instanceOf({ ...order, name: order.name.trim() || "not-yet-named" }),
      });
}

function Verdict({ preview, project }: { preview: Schemas["Preview"]; project: Project }) {
  if (preview.waits)
    return (
      <Notice tone="warning">
        <strong>It will wait:</strong> {preview.message}
      </Notice>
    );
  if (preview.evictions > 0)
    return (
      <Notice tone="good">
        <strong>It starts shortly</strong>, once GPUs are taken back from{" "}
        {counted(preview.evictions, "borrower")}.
      </Notice>
    );
  const borrows = preview.gpus && project.allocated + preview.gpus > project.quota + 0.0005;
  return (
    <Notice tone="good">
      <strong>It starts at once</strong>
      {borrows ? ", on borrowed GPUs that may be taken back." : "."}
    </Notice>
  );
}

/** The price, the quota left and whether it will wait. */
export function Outlook({ order, project }: { order: Order; project: Project }) {
  const settled = useSettled(order);
  const ownLimit = project.own_limit;
  const isWhole = settled.by === "amount" || settled.size !== "";
  const query = useLive(
    ["preview", { ...settled, command: "" }],
    [...holdings, "prices"],
    () => preview(settled),
    { enabled: isWhole },
  );
  const known = isWhole && !query.error ? query.data : undefined;
  const perHour = Number(known?.credits_per_hour ?? 0) + Number(project.credits_per_hour ?? 0);
  const lasts =
    known && perHour > 0
      ? `, about ${duration((3600 * Math.max(0, Number(project.credits))) / perHour)} with this`
      : "";
  return (
    <>
      <Facts
        of={{
          Price: known && rate(known.credits_per_hour),
          "Counts as": known?.gpus != null && counted(known.gpus, "GPU"),
          "Quota left": `${number(Math.max(0, project.quota - project.allocated))} of ${counted(project.quota, "GPU")}`,
          "Your limit": ownLimit != null && `${counted(ownLimit, "GPU")} at once`,
          "May borrow":
            project.limit > project.quota &&
            counted(Math.max(0, project.limit - Math.max(project.quota, project.allocated)), "GPU"),
          "Credits left": project.credits !== null && number(project.credits) + lasts,
        }}
      />
      <QuotaBar project={project} />
      {isWhole ? (
        <Loaded query={query}>{(data) => <Verdict preview={data} project={project} />}</Loaded>
      ) : (
        <Empty>Choose a size, or estimate a model.</Empty>
      )}
    </>
  );
}
