// What these scripts share. Each is the browser's half of a test in fogline/console.rs, which does what it asks.

import { withPage } from "../view/browser.js";

export const [gateway, key, ...rest] = process.argv.slice(3);

export const please = (wish) => console.log(`please ${wish}`);

export async function call(method, path, body, secret = key) {
  const response = await fetch(`${gateway}/v1/${path}`, { method, headers: { Authorization: `Bearer ${secret}` }, body: JSON.stringify(body) });
  return response.status === 204 ? undefined : response.json();
}

/** Opens the console, and gives `job` the page with a way to wait for some text. */
export function withConsole(viewport, hash, job) {
  return withPage(viewport, async (page, browser) => {
    await page.goto(`${gateway}/console/#${hash}`);
    await job(page, (selector, hasText) => page.locator(selector, { hasText }).first().waitFor(), browser);
  });
}
