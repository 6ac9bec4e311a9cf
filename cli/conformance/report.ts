// The result of a run. It has no credential, address or id, so that it can be published.
import type { Profile } from "../profile";
import type { LifecycleResult } from "./lifecycle";
import { type Answer, checkAssumption, getTestedValues, QUESTIONS, type QuestionName } from "./questions";
import type { Recorder } from "./recorder";

export interface QuestionResult {
  name: QuestionName;
  question: string;
  /** "unexpected" means that the package assumes otherwise. */
  status: "expected" | "unexpected" | "notRun" | "failed";
  answer?: Answer;
  assumption?: string;
  reason?: string;
}

export interface Report extends Profile {
  location: string;
  time: string;
  questions: QuestionResult[];
  lifecycle: LifecycleResult;
}

const STATUS_TEXTS = {
  expected: "as assumed",
  unexpected: "DIFFERS",
  passed: "passed",
  notRun: "not run",
  failed: "FAILED",
};

function buildQuestionResult(name: QuestionName, { outcomes }: Recorder): QuestionResult {
  const outcome = outcomes.get(name) ?? { status: "notRun", reason: "no experiment recorded an answer" };
  const question = { name, question: QUESTIONS[name] };
  if (!("answer" in outcome)) return { ...question, ...outcome };
  const { description, isMet } = checkAssumption(name, outcome.answer);
  return { ...question, status: isMet ? "expected" : "unexpected", answer: outcome.answer, assumption: description };
}

/** The simulator takes any number or list, and only the texts that it models. */
function canSimulate({ name, answer }: QuestionResult): boolean {
  return typeof answer === "string" ? getTestedValues(name).includes(answer) : answer !== undefined;
}

export function buildReport(location: string, recorder: Recorder, lifecycle: LifecycleResult): Report {
  const questions = (Object.keys(QUESTIONS) as QuestionName[]).map((name) => buildQuestionResult(name, recorder));
  const { queue, ...unknowns } = Object.fromEntries(
    questions.filter(canSimulate).map(({ name, answer }) => [name, answer]),
  );
  return {
    location,
    time: new Date().toISOString(),
    queue: queue as Report["queue"],
    rateLimit: recorder.rateLimit,
    durations: recorder.getDurations(),
    unknowns,
    questions,
    lifecycle,
  };
}

function formatQuestion({ name, question, status, answer, assumption, reason }: QuestionResult): string {
  const answerText = answer === null ? "no limit found" : [answer].flat().join(", ") || "none";
  const details =
    reason ?? (status === "unexpected" ? `${answerText}, but the package assumes ${assumption}` : answerText);
  return formatRow(status, `${question} (${name})\n${"".padEnd(14)}${details}`);
}

function formatRow(status: keyof typeof STATUS_TEXTS, text: string): string {
  return `${STATUS_TEXTS[status].padEnd(12)}${text}`;
}

export function formatReport({ questions, durations, rateLimit = {}, lifecycle }: Report): string {
  const countQuestions = (status: QuestionResult["status"]): number =>
    questions.filter((question) => question.status === status).length;
  const rateLimits = Object.entries(rateLimit).map(
    ([kind, { perMinute, burst }]) => `${perMinute} ${kind}s a minute (burst ${burst})`,
  );
  return [
    ...questions.map(formatQuestion),
    "",
    ...lifecycle.steps.map(({ step, status, seconds, reason }) =>
      formatRow(status, `${step} of a set: ${reason ?? `${seconds} s`}`),
    ),
    ...(lifecycle.probesGuests ? [] : ["No guest could be reached, so a running server counted as ready."]),
    "",
    `Durations: ${Object.entries(durations)
      .map(([name, seconds]) => `${name} ${seconds} s`)
      .join(", ")}.`,
    `Rate limits: ${rateLimits.join(", ") || "not in the headers"}.`,
    "",
    `Of ${questions.length} questions, ${countQuestions("expected")} are as assumed, ${countQuestions("unexpected")} ` +
      `differ, ${countQuestions("failed")} failed and ${countQuestions("notRun")} were not run.`,
  ].join("\n");
}
