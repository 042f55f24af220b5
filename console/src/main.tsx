import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { useSessionKey } from "./api/key";
import { finishSignIn, isSigningIn } from "./api/sign-in";
import { SignIn } from "./pages/SignIn";
import { useRoute } from "./router";
import { Shell } from "./Shell";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/parts.css";
import "./styles/fleet.css";
import { ignoreSecondClicks } from "./ui/input";
import { followTheme } from "./ui/theme";

/** Each session has a cache of its own, so that nothing of one user's is shown to the next. */
function Session({ isSignedIn, problem }: { isSignedIn: boolean; problem?: Error }) {
  // A server on loopback is there even when the browser believes itself offline.
  const [client] = useState(
    () =>
      new QueryClient({
        defaultOptions: {
          queries: { retry: false, networkMode: "always" },
          mutations: { networkMode: "always" },
        },
      }),
  );
  return (
    <QueryClientProvider client={client}>
      {isSignedIn ? <Shell /> : <SignIn problem={problem} />}
    </QueryClientProvider>
  );
}

function Console() {
  const key = useSessionKey();
  const [problem, setProblem] = useState<Error>();
  const isArriving = isSigningIn(useRoute().path);
  // A link's failure says nothing of how a later session ends.
  if (problem && key !== null) setProblem(undefined);
  useEffect(() => {
    if (isArriving) finishSignIn().catch(setProblem);
  }, [isArriving]);
  return isArriving ? null : <Session key={key} isSignedIn={key !== null} problem={problem} />;
}

followTheme();
ignoreSecondClicks();
createRoot(document.getElementById("root")!).render(<Console />);
