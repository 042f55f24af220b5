// Where things lie on a card, as parts of its width.

import type { Card, Slice } from "../../api/types";

export type Piece = { left: number; width: number } & (
  | { kind: "slice"; slice: Slice; used: number }
  | { kind: "idle partition"; profile: string }
  | { kind: "outside" }
);

/** From 0 to 1. A share may use more of an idle card's time than it counts for. */
const usedOf = (slice: Slice) => Math.min(1, slice.used_gpus / slice.gpus || 0);

function partitionsOf(card: Card, mig: NonNullable<Card["mig"]>): Piece[] {
  const units = mig.memory_units ?? 1;
  const place = (profile: string | undefined, start = 0) => ({
    left: start / units,
    width: (mig.profiles.find(({ name }) => name === profile)?.memory_units ?? units) / units,
  });
  const held = card.slices.map((slice): Piece => ({
    kind: "slice",
    slice,
    used: usedOf(slice),
    ...place(slice.profile, slice.start),
  }));
  const idle = mig.partitions
    .map(({ profile, start, outside }): Piece => ({
      kind: outside ? "outside" : "idle partition",
      profile,
      ...place(profile, start),
    }))
    .filter((each) =>
      held.every(({ left, width }) => each.left >= left + width || left >= each.left + each.width),
    );
  return [...held, ...idle];
}

/** Partitions are at their real positions. Shares are laid from the left, as wide as they count. */
export function piecesOf(card: Card): Piece[] {
  if (card.mig) return partitionsOf(card, card.mig);
  const pieces: Piece[] = [];
  // One share can count for all of the time, and another for most of the memory.
  const whole = Math.max(
    1,
    card.slices.reduce((sum, { gpus }) => sum + gpus, 0),
  );
  let left = 0;
  for (const slice of card.slices) {
    const width = slice.gpus / whole;
    pieces.push({ kind: "slice", slice, used: usedOf(slice), left, width });
    left += width;
  }
  const width = Math.min(1 - left, card.outside_memory_mib / card.usable_memory_mib);
  if (width > 0 && card.outside_processes.length > 0)
    pieces.push({ kind: "outside", left: 1 - width, width });
  return pieces;
}

export function conditionOf(card: Card): "healthy" | "drained" | "faulty" {
  if (!card.healthy) return "faulty";
  return card.drained ? "drained" : "healthy";
}
