import { api } from "../../api/client";
import { useCaller } from "../../api/queries";
import { Action, Ask } from "../../ui/actions";
import { given } from "../../ui/Field";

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
      fields={{ reason: { label: "Reason", hint: "Shown to whoever waits for it." } }}
      run={({ reason }) =>
        api.POST("/v1/nodes/{node}/drain", {
          params: { path, query: { card, reason: given(reason) } },
        })
      }
    >
      It takes no new work. What runs on it goes on.
    </Ask>
  );
}
