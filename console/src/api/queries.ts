// What the pages read, each with the topics of the events that make it stale.

import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { createContext, useContext } from "react";
import { answer, api, at } from "./client";
import type { Caller } from "./types";

type Topic =
  | "jobs"
  | "instances"
  | "gpus"
  | "projects"
  | "nodes"
  | "pools"
  | "prices"
  | "reservations"
  | "users"
  | "images"
  | "ledger"
  | "audit"
  | "samples";

declare module "@tanstack/react-query" {
  interface Register {
    queryMeta: { topics: Topic[] };
  }
}

export function useLive<Data>(
  queryKey: unknown[],
  topics: Topic[],
  ask: () => Promise<{ data?: Data }>,
  more: { refetchInterval?: number; enabled?: boolean } = {},
) {
  return useQuery({
    queryKey,
    meta: { topics },
    queryFn: () => answer(ask()),
    placeholderData: keepPreviousData,
    ...more,
  });
}

/** Whatever changes who holds what. */
export const holdings: Topic[] = ["jobs", "instances", "gpus", "projects", "nodes", "pools"];
const measured: Topic[] = [...holdings, "samples"];

export const useStatus = () => useLive(["status"], measured, () => api.GET("/v1/status"));
export const useNodes = () => useLive(["nodes"], measured, () => api.GET("/v1/nodes"));
export const useProjects = () => useLive(["projects"], measured, () => api.GET("/v1/projects"));
export const useProject = (project: string) =>
  useLive(["project", project], measured, () => api.GET("/v1/projects/{project}", at({ project })));
export const useJob = (job: string) =>
  useLive(["job", job], measured, () => api.GET("/v1/jobs/{job}", at({ job })));
export const useInstances = (all = false) =>
  useLive(["instances", all], measured, () =>
    api.GET("/v1/instances", { params: { query: { all } } }),
  );
export const useInstance = (instance: string) =>
  useLive(["instance", instance], measured, () =>
    api.GET("/v1/instances/{instance}", at({ instance })),
  );
export const useGpus = () => useLive(["gpus"], [...holdings, "prices"], () => api.GET("/v1/gpus"));
export const useGpuCatalog = () =>
  useLive(["gpu-catalog"], ["pools"], () => api.GET("/v1/gpu-catalog"));
export const useSizes = (project?: string) =>
  useLive(["sizes", project], [...holdings, "prices"], () =>
    api.GET("/v1/sizes", { params: { query: { project } } }),
  );

export const CallerContext = createContext<Caller | null>(null);

export function useCaller(): Caller {
  const caller = useContext(CallerContext);
  if (!caller) throw new Error("nobody is signed in");
  return caller;
}

/** What to offer the caller for somebody's work. The server has the last word. */
export function useRights(work: { user: string; project: string }) {
  const caller = useCaller();
  const project = useProjects().data?.find(({ name }) => name === work.project);
  const owns = caller.user === work.user;
  const mayChange = owns || caller.administrator;
  return {
    mayEnter: owns && caller.capabilities.exec === true,
    mayChange,
    mayHalt: mayChange || project?.may_manage === true,
  };
}
