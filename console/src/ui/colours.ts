import type { CSSProperties } from "react";

/** Neighbours are far apart, and red is kept for faults. */
const hues = [258, 178, 305, 78, 218, 135, 345, 48];
const name = "tranche-colours";
const seen = localStorage.getItem(name)?.split(" ") ?? [];

/** Projects take hues in the order in which this browser first met them, and keep them. */
function placeOf(project: string): number {
  if (!seen.includes(project)) {
    seen.push(project);
    localStorage.setItem(name, seen.join(" "));
  }
  return seen.indexOf(project) % hues.length;
}

/** The style sheet makes a project's colours of this. */
export function hueOf(project: string): CSSProperties {
  return { "--hue": hues[placeOf(project)] } as CSSProperties;
}
