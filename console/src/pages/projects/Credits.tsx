import { api, at } from "../../api/client";
import { useCaller, useLive } from "../../api/queries";
import type { Project } from "../../api/types";
import { counted, duration, number, rate } from "../../format";
import { Ask } from "../../ui/actions";
import { Chart } from "../../ui/Chart";
import { given } from "../../ui/Field";
import { Empty, Facts, Panel } from "../../ui/layout";

const farthestAhead = 90 * 86_400;

/** The balance so far, and from now on at today's rate. */
function BurnDown({ project }: { project: Project }) {
  const { name } = project;
  const history = useLive(
    ["balance", name],
    ["ledger"],
    () => api.GET("/v1/projects/{project}/credits/history", at({ project: name })),
    { refetchInterval: 5000 },
  );
  const past = (history.data ?? []).map(({ at, balance }) => ({ at, balance: Number(balance) }));
  const latest = past.at(-1);
  if (!latest) return null;
  const { at: now, balance } = latest;
  const left = Math.min(project.credits_last_seconds ?? 0, farthestAhead);
  const future =
    left > 0
      ? [
          {
            at: now + left,
            balance: Math.max(0, balance - (left * Number(project.credits_per_hour)) / 3600),
          },
        ]
      : [];
  return (
    <Chart
      summary={`Credits over time: ${number(balance)} now`}
      times={[...past, ...future].map((point) => point.at)}
      lines={[
        {
          name: "Balance",
          look: "area",
          values: [...past.map((point) => point.balance), ...future.map(() => null)],
        },
        {
          name: "At this rate",
          look: "dashed",
          values: [
            ...past.slice(1).map(() => null),
            balance,
            ...future.map((point) => point.balance),
          ],
        },
      ]}
    />
  );
}

export function Credits({ project }: { project: Project }) {
  const { administrator } = useCaller();
  const { name, credits, credits_last_seconds: lasts } = project;
  const grant = (
    <Ask
      label="Grant credits"
      title={`Grant credits to ${name}`}
      verb="Grant"
      fields={{
        amount: { label: "Amount", required: true },
        note: { label: "Note", placeholder: "optional" },
      }}
      run={({ amount, note }) =>
        api.POST("/v1/projects/{project}/credits/grant", {
          ...at({ project: name }),
          body: { amount, note: given(note) },
        })
      }
    >
      {credits === null &&
        "This opens its account. From then on its GPU work stops when the credits run out."}
    </Ask>
  );
  return (
    <Panel title="Credits" actions={administrator && grant}>
      {credits === null ? (
        <Empty>It has no credit account, so it is metered and never stopped.</Empty>
      ) : (
        <>
          <Facts
            of={{
              Balance: counted(credits, "credit"),
              Spending:
                Number(project.credits_per_hour) > 0 ? rate(project.credits_per_hour) : "nothing",
              "Runs out in": Boolean(lasts) && duration(lasts),
            }}
          />
          <BurnDown project={project} />
        </>
      )}
    </Panel>
  );
}
