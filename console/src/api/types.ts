import type { components } from "../../generated/api";

export type Schemas = components["schemas"];
export type Caller = Schemas["Caller"];
export type Card = Schemas["Card"];
export type Slice = Card["slices"][number];
export type Device = Schemas["Device"];
export type Gpu = Schemas["Gpu"];
export type Instance = Schemas["Instance"];
export type Job = Schemas["Job"];
export type Project = Schemas["Project"];
export type Size = Schemas["Size"];
export type Status = Schemas["Status"];
export type Usage = Schemas["Usage"];
