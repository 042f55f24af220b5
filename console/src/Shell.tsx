import { useEffect, useRef, type ReactNode } from "react";
import { api } from "./api/client";
import { useLiveUpdates } from "./api/live";
import { CallerContext, useLive } from "./api/queries";
import { signOut } from "./api/sign-in";
import type { Caller } from "./api/types";
import logo from "./logo.svg";
import { Audit } from "./pages/admin/Audit";
import { Nodes } from "./pages/admin/Nodes";
import { Pools } from "./pages/admin/Pools";
import { Prices } from "./pages/admin/Prices";
import { Setup } from "./pages/admin/Setup";
import { UserPage, Users } from "./pages/admin/Users";
import { Windows } from "./pages/admin/Windows";
import { DeviceLogin } from "./pages/DeviceLogin";
import { Fleet } from "./pages/fleet/Fleet";
import { Gpus } from "./pages/gpus/Gpus";
import { Launch } from "./pages/launch/Launch";
import { ProjectPage } from "./pages/projects/ProjectPage";
import { Projects } from "./pages/projects/Projects";
import { InstancePage } from "./pages/work/InstancePage";
import { Instances } from "./pages/work/Instances";
import { JobPage } from "./pages/work/JobPage";
import { Jobs } from "./pages/work/Jobs";
import { href, useRoute } from "./router";
import { Action } from "./ui/actions";
import { keepFocusIn } from "./ui/input";
import { Empty, Loaded, Page } from "./ui/layout";
import { Notice } from "./ui/messages";
import { Refusals } from "./ui/refusals";
import { switchTheme, useIsDark } from "./ui/theme";

interface Section {
  path: string;
  name: string;
  List: () => ReactNode;
  One?: (props: { id: string }) => ReactNode;
}

const forAll: Section[] = [
  { path: "", name: "Fleet", List: Fleet },
  { path: "launch", name: "Launch", List: Launch },
  { path: "jobs", name: "Jobs", List: Jobs, One: JobPage },
  { path: "instances", name: "Instances", List: Instances, One: InstancePage },
  { path: "gpus", name: "Flexible GPUs", List: Gpus },
  { path: "projects", name: "Projects", List: Projects, One: ProjectPage },
  { path: "reservations", name: "Reservations", List: Windows },
];
const forAdministrators: Section[] = [
  { path: "nodes", name: "Nodes", List: Nodes },
  { path: "pools", name: "Pools", List: Pools },
  { path: "prices", name: "Prices", List: Prices },
  { path: "users", name: "Users", List: Users, One: UserPage },
  { path: "setup", name: "Set-up", List: Setup },
  { path: "audit", name: "Audit log", List: Audit },
];

function Content({ path, id }: { path: string; id?: string }) {
  if (path === "login") return <DeviceLogin />;
  const section = [...forAll, ...forAdministrators].find((each) => each.path === path);
  if (section?.One && id) return <section.One key={id} id={id} />;
  if (section && !id) return <section.List />;
  return (
    <Page title="No such page">
      <Empty>
        Go back to <a href={href()}>the fleet</a>.
      </Empty>
    </Page>
  );
}

function Sidebar({ caller, path }: { caller: Caller; path: string }) {
  const isDark = useIsDark();
  const links = (sections: Section[]) =>
    sections.map((each) => (
      <a
        key={each.path}
        href={href(each.path)}
        aria-current={each.path === path ? "page" : undefined}
      >
        {each.name}
      </a>
    ));
  return (
    <header className="sidebar">
      <a className="brand" href={href()}>
        <img src={logo} alt="" /> Tranche
      </a>
      <nav aria-label="Pages">
        {links(forAll)}
        {caller.administrator && (
          <>
            <span>Administration</span>
            {links(forAdministrators)}
          </>
        )}
      </nav>
      <div className="account">
        <p>
          <a href={href("users", encodeURIComponent(caller.user))}>
            <strong>{caller.user}</strong>
          </a>{" "}
          {caller.administrator && <small>administrator</small>}
        </p>
        <button type="button" data-repeats onClick={switchTheme}>
          {isDark ? "Light" : "Dark"}
          <span className="unseen"> theme</span>
        </button>
        <Action label="Sign out" run={signOut} />
      </div>
    </header>
  );
}

export function Shell() {
  const isLost = useLiveUpdates();
  const caller = useLive(["caller"], ["projects", "pools"], () => api.GET("/v1/session"));
  const [path = "", id] = useRoute().path;
  const main = useRef<HTMLElement>(null);
  // As after a page's load, the keyboard and a screen reader start from the top.
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path, id]);
  const isShown = caller.data !== undefined;
  useEffect(() => (main.current ? keepFocusIn(main.current) : undefined), [isShown]);
  return (
    <Loaded query={caller}>
      {(who) => (
        <CallerContext value={who}>
          <div className="shell">
            <Sidebar caller={who} path={path} />
            <main ref={main} tabIndex={-1}>
              {isLost && (
                <div className="lost">
                  <Notice tone="bad">
                    The server does not answer, so this may be out of date. Running work goes on.
                    Trying again…
                  </Notice>
                </div>
              )}
              {who.simulated && <p className="simulated">The cards are simulated.</p>}
              <Content path={path} id={id} />
            </main>
            <Refusals />
          </div>
        </CallerContext>
      )}
    </Loaded>
  );
}
