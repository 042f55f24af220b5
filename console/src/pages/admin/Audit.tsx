import { api } from "../../api/client";
import { useLive } from "../../api/queries";
import { moment } from "../../format";
import { useFilter } from "../../router";
import { Field, given } from "../../ui/Field";
import { Empty, Loaded, Page } from "../../ui/layout";
import { usePages } from "../../ui/pages";

const pageLength = 100;

export function Audit() {
  const [user, setUser] = useFilter("user");
  const pages = usePages();
  const query = { user: given(user), limit: pageLength, before: Number(pages.before) || undefined };
  const deeds = useLive(["audit", query], ["audit"], () =>
    api.GET("/v1/audit", { params: { query } }),
  );
  return (
    <Page
      title="Audit log"
      actions={<Field label="User" type="search" value={user} onChange={setUser} />}
    >
      <div className="panel">
        <Loaded query={deeds}>
          {(rows) =>
            rows.length === 0 ? (
              <Empty>
                {user
                  ? "Nobody of exactly that name has changed anything."
                  : "Nothing has been changed yet."}
              </Empty>
            ) : (
              <ol className="audit" aria-label="Changes">
                {rows.map(({ number, at, summary }) => (
                  <li key={number}>
                    <time dateTime={at}>{moment(at)}</time> <span>{summary}</span>
                  </li>
                ))}
              </ol>
            )
          }
        </Loaded>
        {pages.buttons(deeds.data?.[pageLength - 1]?.number)}
      </div>
    </Page>
  );
}
