import { apiKey } from "@fogline/sdk";
import fogline from "@fogline/rapier/vite";

const { FOGLINE_API_KEY, FOGLINE_GATEWAY = "http://127.0.0.1:7700" } = process.env;

/** Stands for a game's backend, which keeps the API key and gives the page a token. */
function serveCredentials(server) {
  server.middlewares.use("/credentials", (request, response) => {
    const session = new URL(request.url, "http://localhost").searchParams.get("session");
    const answer = (body) => response.setHeader("Content-Type", "application/json").end(JSON.stringify(body));
    if (!FOGLINE_API_KEY) return answer({ error: "FOGLINE_API_KEY is not set" });
    apiKey(FOGLINE_GATEWAY, FOGLINE_API_KEY)({ session }).then(answer, (error) => answer({ error: `${FOGLINE_GATEWAY}: ${error.message}` }));
  });
}

export default {
  plugins: [fogline(), { name: "credentials", configureServer: serveCredentials, configurePreviewServer: serveCredentials }],
};
