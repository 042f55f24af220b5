import { href } from "../../router";
import { given } from "../../ui/Field";
import { Page } from "../../ui/layout";
import { useSettled } from "../../ui/settled";
import { useFilters } from "./Filters";
import { JobList } from "./JobList";

export function Jobs() {
  const { fields, search, state, project, user, isNarrowed } = useFilters([
    ["", "Any"],
    "unfinished",
    "queued",
    "running",
    "suspended",
    "succeeded",
    "failed",
    "cancelled",
  ]);
  const filter = {
    all: state !== "unfinished",
    state: state === "unfinished" ? undefined : given(state),
    search: given(useSettled(search)),
    project,
    user,
    fold: true,
  };
  const nothingYet = (
    <>
      No job has run yet. <a href={href("launch")}>Launch one</a>.
    </>
  );
  return (
    <Page
      title="Jobs"
      actions={
        <a className="button primary" href={href("launch")}>
          Launch a job
        </a>
      }
    >
      <div className="panel">
        {fields}
        <JobList filter={filter} empty={isNarrowed ? "No job matches." : nothingYet} />
      </div>
    </Page>
  );
}
