// The server keeps a browser's shells in a job by number. These say which is this tab's.

const nameOf = (job: string) => `shell of ${job}`;

/** The one that this tab has left open. */
export function shellOf(job: string): number | undefined {
  const kept = sessionStorage.getItem(nameOf(job));
  return kept === null ? undefined : Number(kept);
}

export function forgetShell(job: string): void {
  sessionStorage.removeItem(nameOf(job));
}

/** Its own, or else the first that no other tab shows. So a new tab finds what a closed one left. */
export async function takeShell(job: string): Promise<{ number: number; release: () => void }> {
  for (let number = shellOf(job) ?? 0; ; number++) {
    const release = await new Promise<(() => void) | undefined>((resolve) => {
      void navigator.locks.request(`${nameOf(job)} ${number}`, { ifAvailable: true }, (lock) =>
        lock ? new Promise<void>((release) => resolve(release)) : resolve(undefined),
      );
    });
    if (!release) continue;
    sessionStorage.setItem(nameOf(job), String(number));
    return { number, release };
  }
}
