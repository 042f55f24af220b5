import type { ReactNode } from "react";
import { useCaller, useProjects } from "../../api/queries";
import { useFilter } from "../../router";
import { Field, type Option } from "../../ui/Field";

/** The filters of a list of work, and the row of fields that sets them. */
export function useFilters(states: Option[], more?: ReactNode) {
  const [search, setSearch] = useFilter("q");
  const [state, setState] = useFilter("state");
  const [project, setProject] = useFilter("project");
  const [owner, setOwner] = useFilter("owner");
  const projects = useProjects().data ?? [];
  const { user } = useCaller();
  const fields = (
    <div className="fields filters" role="search">
      <Field
        label="Find"
        type="search"
        placeholder="name, id, user or command"
        value={search}
        onChange={setSearch}
      />
      <Field label="State" options={states} value={state} onChange={setState} />
      <Field
        label="Project"
        options={[["", "All"], ...projects.map(({ name }) => name)]}
        value={project}
        onChange={setProject}
      />
      <Field
        label="Owner"
        options={[
          ["", "Anybody"],
          ["me", "Me"],
        ]}
        value={owner}
        onChange={setOwner}
      />
      {more}
    </div>
  );
  return {
    fields,
    search,
    state,
    project: project || undefined,
    user: owner ? user : undefined,
    isNarrowed: Boolean(search || state || project || owner),
  };
}
