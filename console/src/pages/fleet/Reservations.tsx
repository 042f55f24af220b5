import type { Status } from "../../api/types";
import { counted, matches, model, slice } from "../../format";
import { hueOf } from "../../ui/colours";

/** A flexible GPU is given a card only when its instance starts, so these stand beside the cards. */
export function Reservations({ all, search }: { all: Status["reservations"]; search: string }) {
  const found = all.filter((it) =>
    matches(search, ["reserved", it.id, it.project, it.user, it.model]),
  );
  if (found.length === 0) return null;
  return (
    <section aria-label="Reserved">
      <h3>Reserved and unused</h3>
      <p className="quiet">
        These count against their projects. Jobs may borrow their room meanwhile.
      </p>
      <ul className="reservations">
        {found.map((it) => (
          <li key={it.id} style={hueOf(it.project)}>
            <b>
              {model(it.model)}, {slice(it)}
            </b>
            <small>
              {it.project} · {counted(it.gpus, "GPU")} · {it.id}
            </small>
          </li>
        ))}
      </ul>
    </section>
  );
}
