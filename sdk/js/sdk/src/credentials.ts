// How a session gets its token.

/** What a game connects with: the answer to `POST /v1/sessions`. */
export interface Credentials {
  session?: string;
  token: string;
  url: string;
  certificate_hashes?: string[];
}

/** Asks the game's backend for credentials. It is given the last ones: renew their session, so that offloaded groups stay where they are. */
export type FetchCredentials = (last: Credentials | undefined) => Promise<Credentials>;

const TIMEOUT_MS = 5000;

/** Makes and renews a session at the gateway's HTTP address. This is for development: never ship an API key to players. */
export function apiKey(url: string, key: string): FetchCredentials {
  const post = (path: string) =>
    fetch(`${url.replace(/\/+$/, "")}${path}`, { method: "POST", headers: { Authorization: `Bearer ${key}` }, signal: AbortSignal.timeout(TIMEOUT_MS) });
  return async (last) => {
    const renewal = last?.session ? await post(`/v1/sessions/${encodeURIComponent(last.session)}/token`) : undefined;
    const response = renewal && renewal.status !== 404 ? renewal : await post("/v1/sessions");
    const answer = (await response.json()) as Credentials & { detail?: string };
    if (!response.ok) throw new Error(answer.detail ?? `${url} answers ${response.status}`);
    return answer;
  };
}
