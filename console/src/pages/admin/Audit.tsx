import { api } from "../../api/client";
import { useLive } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { moment } from "../../format";
import { useFilter } from "../../router";
import { Field, given } from "../../ui/Field";
import { Loaded, Page } from "../../ui/layout";
import { usePages } from "../../ui/pages";
import { Table, type Column } from "../../ui/Table";

const pageLength = 100;

const columns: Column<Schemas["Deed"]>[] = [
  { name: "When", cell: ({ at }) => moment(at), isMinor: true },
  { name: "User", cell: ({ user }) => user },
  { name: "Action", cell: ({ action }) => action },
  { name: "Changed", kind: "text", cell: ({ changed }) => changed.join(", ") },
  {
    name: "Details",
    kind: "text",
    cell: ({ target, details }) => <code>{[target, details].join(" ").trim()}</code>,
    isMinor: true,
  },
];

export function Audit() {
  const [user, setUser] = useFilter("user");
  const pages = usePages<number>(user);
  const query = { user: given(user), limit: pageLength, before: pages.before };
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
          {(rows) => (
            <Table
              name="Changes"
              rows={rows}
              columns={columns}
              keyOf={({ number }) => number}
              empty={
                user
                  ? "Nobody of exactly that name has changed anything."
                  : "Nothing has been changed yet."
              }
            />
          )}
        </Loaded>
        {pages.buttons(deeds.data?.[pageLength - 1]?.number)}
      </div>
    </Page>
  );
}
