import { useState } from "react";
import { answer, api, at } from "../../api/client";
import type { Instance } from "../../api/types";
import { useChange } from "../../ui/actions";
import { Field } from "../../ui/Field";
import { Panel } from "../../ui/layout";
import { Problem } from "../../ui/messages";

export function WebPort({ instance }: { instance: Instance }) {
  const [port, setPort] = useState(String(instance.ports[0]?.port ?? 8888));
  const [url, setUrl] = useState<string>();
  const link = useChange("Open", async () => {
    const { url } = await answer(
      api.POST("/v1/instances/{instance}/ports/{port}/link", at({ instance: instance.id, port })),
    );
    open(url, "_blank", "noopener");
    return url;
  });
  return (
    <Panel title="Jupyter, or another web port">
      <form
        className="inline"
        onSubmit={(event) => {
          event.preventDefault();
          link.start(setUrl);
        }}
      >
        <Field label="Port" type="number" required value={port} onChange={setPort} />
        <button>Open</button>
      </form>
      <Problem error={link.error} />
      <small>
        It opens in a new tab, for you alone. The port need not be published.{" "}
        {url && (
          <a href={url} target="_blank" rel="noreferrer">
            If no tab opened, follow this.
          </a>
        )}
      </small>
    </Panel>
  );
}
