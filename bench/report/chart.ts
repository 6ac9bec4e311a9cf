import type { Tool } from "../job";
import type { Metrics } from "../metrics";
import type { Results } from "../results";
import { formatNumber } from "./markdown";
import { TOOLS } from "./tables";

interface Panel {
  title: string;
  job: string;
  step: string;
  shows: keyof Metrics;
}

const PANELS: Panel[] = [
  { title: "Seconds to create 10 replicas", job: "create-10-parallel", step: "create", shows: "seconds" },
  { title: "API reads to create 10 replicas", job: "create-10-parallel", step: "create", shows: "reads" },
  { title: "Seconds to give 10 a new image", job: "image-10-parallel", step: "new image", shows: "seconds" },
  { title: "Replicas down at once meanwhile", job: "image-10-parallel", step: "new image", shows: "mostDown" },
  { title: "API reads meanwhile", job: "image-10-parallel", step: "new image", shows: "reads" },
  {
    title: "Seconds down for an image and less RAM",
    job: "pair-parallel",
    step: "new image, less RAM",
    shows: "downSeconds",
  },
];

const COLORS: Record<Tool, string> = { ServerSet: "#0b62d6", Crossplane: "#8c959f", OpenTofu: "#c4cad1" };
const [MARGIN, PANEL_WIDTH, PANEL_HEIGHT, LABEL_WIDTH, BAR_LENGTH, ROW_HEIGHT] = [20, 370, 104, 84, 210, 22];

function renderPanel({ title, job, step, shows }: Panel, index: number, results: Results): string[] {
  const values = TOOLS.map((tool) => results.get(job, step, tool)?.figures[shows]);
  const max = Math.max(1, ...values.map((value) => value ?? 0));
  const bars = TOOLS.flatMap((tool, row) => {
    const [y, length] = [10 + row * ROW_HEIGHT, Math.round(((values[row] ?? 0) / max) * BAR_LENGTH)];
    return [
      `<text y="${y + 13}">${tool}</text>`,
      `<rect x="${LABEL_WIDTH}" y="${y}" width="${length}" height="17" fill="${COLORS[tool]}"/>`,
      `<text x="${LABEL_WIDTH + length + 6}" y="${y + 13}">${formatNumber(values[row]) ?? "not run"}</text>`,
    ];
  });
  const [x, y] = [MARGIN + (index % 2) * PANEL_WIDTH, MARGIN + 12 + Math.floor(index / 2) * PANEL_HEIGHT];
  return [`<g transform="translate(${x} ${y})">`, `<text font-weight="bold">${title}</text>`, ...bars, "</g>"];
}

export function renderChart(results: Results): string {
  const [width, height] = [2 * MARGIN + 2 * PANEL_WIDTH, 2 * MARGIN + (PANELS.length / 2) * PANEL_HEIGHT + 10];
  const note = "Less is better. Measured on a simulated IONOS API, most of whose durations are assumptions.";
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    "<title>ServerSet beside Crossplane and OpenTofu</title>",
    `<rect width="${width}" height="${height}" rx="6" fill="#fff"/>`,
    ...PANELS.flatMap((panel, index) => renderPanel(panel, index, results)),
    `<text x="${MARGIN}" y="${height - MARGIN}" fill="#59636e">${note}</text>`,
    "</svg>\n",
  ].join("\n");
}
