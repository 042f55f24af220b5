import { api } from "../../api/client";
import { useCaller } from "../../api/queries";
import { Action, Ask } from "../../ui/actions";
import { given } from "../../ui/Field";
import { windowFields } from "./Windows";

/** For a node, or one of its cards. */
export function Draining({ node, card, isOut }: { node: string; card?: number; isOut: boolean }) {
  const path = { node };
  if (!useCaller().administrator) return null;
  if (isOut)
    return (
      <Action
        label="Put back in service"
        run={() => api.POST("/v1/nodes/{node}/resume", { params: { path, query: { card } } })}
      />
    );
  return (
    <Ask
      label="Drain"
      title={`Drain ${card === undefined ? "" : `GPU ${card} of `}${node}`}
      fields={{
        reason: { label: "Reason", hint: "Shown to whoever waits for it." },
        ...windowFields,
      }}
      run={({ reason, start, duration, repeat }) =>
        api.POST("/v1/nodes/{node}/drain", {
          params: {
            path,
            query: {
              card,
              reason: given(reason),
              start: given(start),
              duration: given(duration),
              repeat: given(repeat),
            },
          },
        })
      }
    >
      It takes no new work. What runs on it goes on. With a duration it is planned instead: it is
      listed under Reservations, and jobs there are paused when it starts.
    </Ask>
  );
}
