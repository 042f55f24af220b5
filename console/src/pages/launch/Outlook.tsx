import { answer, api } from "../../api/client";
import { holdings, useLive } from "../../api/queries";
import type { Project, Schemas } from "../../api/types";
import { counted, duration, none, number, rate } from "../../format";
import { Facts } from "../../ui/layout";
import { QuotaBar } from "../../ui/marks";
import { Notice } from "../../ui/messages";
import { useSettled } from "../../ui/settled";
import { inPlainWords } from "../../ui/wording";
import { instanceOf, jobOf, type Order } from "./order";

type Preview = Schemas["Preview"];

/** What is still blank has no bearing on the answer. */
function questionOf(order: Order) {
  const name = order.name.trim() || "not-yet-named";
  return order.kind === "job"
    ? { job: { ...jobOf(order), command: ["true"] } }
    : { instance: { ...instanceOf(order), name, command: [] } };
}

function ask({ job, instance }: ReturnType<typeof questionOf>) {
  return job
    ? api.POST("/v1/job-previews", { body: job })
    : api.POST("/v1/instance-previews", { body: instance });
}

/** It is refused as the launch would be, and also for a folder that is not there. */
export const rehearse = (order: Order) => answer(ask(questionOf(order)));

/** What would come of the order. It has nothing while the answer at hand is to an earlier one. */
export function usePreview(
  order: Order,
  enabled: boolean,
): { data?: Preview; error: Error | null } {
  const question = JSON.stringify(questionOf(order));
  const isSettled = useSettled(question) === question;
  const { data, error, isPlaceholderData } = useLive(
    ["preview", question],
    [...holdings, "prices"],
    () => ask(questionOf(order)),
    { enabled: enabled && isSettled, refetchInterval: 5000 },
  );
  if (!enabled || !isSettled || isPlaceholderData) return { error: null };
  return error ? { error } : { data, error };
}

export function Verdict({ preview }: { preview: Preview }) {
  if (preview.waits)
    return (
      <Notice tone="warning">
        <strong>It will wait:</strong> {inPlainWords(preview.message ?? "")}
      </Notice>
    );
  if (preview.evictions > 0)
    return (
      <Notice tone="good">
        <strong>It starts shortly</strong>, once GPUs are taken back from{" "}
        {counted(preview.evictions, "borrower")}.
      </Notice>
    );
  return (
    <Notice tone="good">
      <strong>It starts at once</strong>
      {preview.borrows ? ", on borrowed GPUs that may be taken back." : "."}
    </Notice>
  );
}

/** The price, and the quota and credits that are left. */
export function Outlook({ preview, project }: { preview?: Preview; project: Project }) {
  const ownLimit = project.own_limit;
  const lasts = preview?.credits_last_seconds;
  return (
    <>
      <Facts
        of={{
          Price: preview ? rate(preview.credits_per_hour) : none,
          "Counts as": preview?.gpus != null ? counted(preview.gpus, "GPU") : none,
          "Quota left": `${number(project.quota_left)} of ${counted(project.quota, "GPU")}`,
          "Your limit": ownLimit != null && `${counted(ownLimit, "GPU")} at once`,
          "May borrow": project.limit > project.quota && counted(project.may_borrow, "GPU"),
          "Credits left":
            project.credits !== null &&
            number(project.credits) + (lasts ? `, about ${duration(lasts)} with this` : ""),
        }}
      />
      <QuotaBar project={project} />
    </>
  );
}
