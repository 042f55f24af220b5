import { href, useFilter } from "../../router";
import { Field, given } from "../../ui/Field";
import { Page } from "../../ui/layout";
import { useSettled } from "../../ui/settled";
import { useFilters } from "./Filters";
import { JobList } from "./JobList";

export function Jobs() {
  const [since, setSince] = useFilter("since");
  const { fields, search, state, project, user, isNarrowed } = useFilters(
    [
      ["", "Any"],
      "unfinished",
      "queued",
      "running",
      "suspended",
      "succeeded",
      "failed",
      "cancelled",
    ],
    <Field
      label="Since"
      options={[
        ["", "Ever"],
        ["1h ago", "An hour ago"],
        ["1d ago", "A day ago"],
        ["7d ago", "A week ago"],
      ]}
      value={since}
      onChange={setSince}
    />,
  );
  const filter = {
    all: state !== "unfinished",
    state: state === "unfinished" ? undefined : given(state),
    search: given(useSettled(search)),
    project,
    user,
    since: state === "unfinished" ? undefined : given(since),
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
        <JobList filter={filter} empty={isNarrowed || since ? "No job matches." : nothingYet} />
      </div>
    </Page>
  );
}
