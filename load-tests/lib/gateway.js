// The gateway under test, and how its answers are judged.

import { check } from "k6";
import http from "k6/http";
import { Rate } from "k6/metrics";

export const GATEWAY = (__ENV.FOGLINE_GATEWAY ?? "http://127.0.0.1:7700").replace(/\/+$/, "");

/** An error is no answer. A wrong answer is one that came, and is not so. */
export const errors = new Rate("errors");
const wrongAnswers = new Rate("wrong_answers");

/** @param {string} what @param {unknown} isRight */
export function expect(what, isRight) {
  wrongAnswers.add(!check(isRight, { [what]: Boolean }), { what });
}

/**
 * @param {string} name what its figures are filed under
 * @param {string} path
 * @param {object | string} [body] makes it a POST
 * @param {string} [bearer]
 * @returns {any} nothing, after an error
 */
export function call(name, path, body, bearer = __ENV.FOGLINE_API_KEY) {
  const sent = typeof body === "object" ? JSON.stringify(body) : body;
  const options = { headers: { Authorization: `Bearer ${bearer}` }, tags: { name } };
  const response = http.request(body ? "POST" : "GET", `${GATEWAY}/v1/${path}`, sent, options);
  const isAnswer = check(response, { [`${name} is answered`]: ({ status }) => status === 200 || status === 201 });
  errors.add(!isAnswer, { name });
  return isAnswer ? response.json() : undefined;
}
