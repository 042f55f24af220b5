// Where things lie on a card, as parts of its width.

import type { Card, Slice } from "../../api/types";

export type Piece = { left: number; width: number } & (
  | { kind: "slice"; slice: Slice; used: number }
  | { kind: "idle partition"; profile: string }
  | { kind: "outside" }
);

/** The larger of a slice's memory and of its time that is really used, from 0 to 1. */
function usedOf(slice: Slice, width: number): number {
  // A share's time is counted in the whole card's.
  const busy = (slice.utilization_percent ?? 0) / 100 / (slice.kind === "share" ? width : 1);
  return Math.min(1, Math.max(slice.used_memory_mib / slice.memory_mib, busy));
}

function partitionsOf(card: Card, mig: NonNullable<Card["mig"]>): Piece[] {
  const units = mig.memory_units ?? 1;
  const place = (profile: string | undefined, start = 0) => ({
    left: start / units,
    width: (mig.profiles.find(({ name }) => name === profile)?.memory_units ?? units) / units,
  });
  const held = card.slices.map((slice): Piece => {
    const where = place(slice.profile, slice.start);
    return { kind: "slice", slice, used: usedOf(slice, where.width), ...where };
  });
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

/** Partitions are at their real positions. Shares have none, and are laid from the left. */
export function piecesOf(card: Card): Piece[] {
  if (card.mig) return partitionsOf(card, card.mig);
  const pieces: Piece[] = [];
  let left = 0;
  for (const slice of card.slices) {
    const width = Math.min(1 - left, slice.memory_mib / card.usable_memory_mib);
    pieces.push({ kind: "slice", slice, used: usedOf(slice, width), left, width });
    left += width;
  }
  const width = Math.min(1 - left, card.outside_memory_mib / card.usable_memory_mib);
  if (width > 0 && card.outside_processes.length > 0)
    pieces.push({ kind: "outside", left: 1 - width, width });
  return pieces;
}

/** In cards' worth. A partition counts as it does in a quota, which is not as wide as it is drawn. */
export function totalsOf(cards: Card[]): { allocated: number; used: number } {
  const totals = { allocated: 0, used: 0 };
  for (const card of cards) {
    const slices = piecesOf(card).filter((piece) => piece.kind === "slice");
    const worths = slices.map(({ slice, width, used }) => ({
      gpus: card.mig?.profiles.find(({ name }) => name === slice.profile)?.gpus ?? width,
      used,
    }));
    totals.allocated += Math.min(
      1,
      worths.reduce((sum, { gpus }) => sum + gpus, 0),
    );
    totals.used += Math.min(
      1,
      worths.reduce((sum, { gpus, used }) => sum + gpus * used, 0),
    );
  }
  return totals;
}

export function conditionOf(card: Card): "healthy" | "drained" | "faulty" {
  if (!card.healthy) return "faulty";
  return card.drained ? "drained" : "healthy";
}
