// Counts, the chain and the members.

import { badge, byId, element, name, note, table, term } from "./dom.js";
import { bytes, count, hex, micros } from "./format.js";
import { PLOTTED_SECONDS, plot } from "./plot.js";

/**
 * @typedef {{ count: number, buckets: Record<string, number> }} Histogram
 * @typedef {{ name: string, is_threaded: boolean, is_handed_back: boolean, queued_batches: number,
 *   requests: number, latency: Histogram }} Stage
 * @typedef {{ id: number, address: string, is_voter: boolean, is_leader: boolean,
 *   lag: number | null }} Member
 * @typedef {{ version: string, id: number, health: string, fault: string | null, role: string,
 *   is_ready: boolean, uptime_seconds: number, zxid: number, nodes: number, data_bytes: number,
 *   ephemerals: number, sessions: number, watches: number, connections: number,
 *   packets_received: number, queued_bytes: number, fsync: Histogram, stages: Stage[],
 *   members: Member[] }} Status
 * @typedef {import("./plot.js").Point} Point
 */

/** @type {Status[]} */
let samples = [];

/** @type {(measure: (now: Status, before: Status) => number | null) => Point[]} */
const series = (measure) =>
  samples.slice(1).map((now, index) => ({
    from: samples[index].uptime_seconds,
    to: now.uptime_seconds,
    value: measure(now, samples[index]),
  }));

/** @type {(total: (status: Status) => number | undefined) => Point[]} */
const rates = (total) =>
  series((later, earlier) => {
    const [now, before] = [total(later), total(earlier)];
    if (now === undefined || before === undefined) return null;
    return Math.max(0, now - before) / (later.uptime_seconds - earlier.uptime_seconds);
  });

/**
 * The 99th percentile of what was timed between each two samples.
 * @type {(histogram: (status: Status) => Histogram | undefined) => Point[]}
 */
const latencies = (histogram) =>
  series((later, earlier) => {
    const [now, before] = [histogram(later), histogram(earlier)];
    if (!now || !before) return null;
    let left = Math.ceil(0.99 * (now.count - before.count));
    // Keys that are whole numbers come in rising order.
    for (const [bound, total] of left > 0 ? Object.entries(now.buckets) : []) {
      left -= total - (before.buckets[bound] ?? 0);
      if (left <= 0) return Number(bound);
    }
    return null;
  });

/** @type {(stage: Stage) => HTMLElement} */
function stageCard(stage) {
  // A member has Prep only while it leads.
  /** @type {(status: Status) => Stage | undefined} */
  const within = (status) => status.stages.find((it) => it.name === stage.name);
  const requests = rates((it) => within(it)?.requests);
  const queued = series((it) => within(it)?.queued_batches ?? null);
  const times = latencies((it) => within(it)?.latency);
  return element(
    "div",
    { className: "card stage" },
    element("h3", {}, stage.name),
    plot("Requests a second", requests, count, "rate"),
    plot("Batches queued", queued, count, "queue"),
    plot("p99 of a batch", times, micros, "latency"),
  );
}

/** @type {(status: Status) => HTMLElement[]} */
function threads({ stages, role }) {
  const shared =
    role === "standalone" ? "the sender's thread" : "the sender's or the cluster's thread";
  const starts = stages.flatMap((stage, place) =>
    stage.is_threaded || stage.is_handed_back || place === 0 ? [place] : [],
  );
  return starts.map((start, index) => {
    const cards = stages.slice(start, starts[index + 1]).map(stageCard);
    const title = stages[start].is_threaded ? `zoolet-${stages[start].name}` : shared;
    const box = element(
      "div",
      { className: "thread" },
      note(title),
      element("div", { className: "stages" }, ...cards),
    );
    box.style.setProperty("--stages", String(cards.length));
    return box;
  });
}

/** @type {(status: Status, member: Member) => import("./dom.js").Child[]} */
function memberRow(status, member) {
  const part = member.is_leader ? "leader" : member.is_voter ? "voter" : "observer";
  return [
    member.id === status.id ? `${member.id} (this server)` : String(member.id),
    badge(status.role === "standalone" ? status.role : part, member.is_leader ? "ok" : ""),
    member.address ? name(member.address) : "in process only",
    member.lag === null ? "–" : count(member.lag),
  ];
}

/** @type {(status: Status) => void} */
export function showOverview(status) {
  const hasRestarted = status.uptime_seconds <= (samples.at(-1)?.uptime_seconds ?? 0);
  const since = status.uptime_seconds - PLOTTED_SECONDS;
  samples = [...(hasRestarted ? [] : samples.filter((it) => it.uptime_seconds >= since)), status];

  const counts = [
    ["Nodes", count(status.nodes)],
    ["Data", bytes(status.data_bytes)],
    ["Ephemerals", count(status.ephemerals)],
    ["Sessions", count(status.sessions)],
    ["Connections", count(status.connections)],
    ["Watches", count(status.watches)],
    ["Last zxid", hex(status.zxid)],
  ];
  byId("counts").replaceChildren(...counts.map(([label, value]) => term(label, value, "card")));
  byId("plots").replaceChildren(
    plot(
      "Transactions a second",
      rates((it) => it.zxid),
      count,
      "card rate",
    ),
    plot(
      "Network requests a second",
      rates((it) => it.packets_received),
      count,
      "card rate",
    ),
    plot(
      "Memory queued in the chain",
      series((it) => it.queued_bytes),
      bytes,
      "card queue",
    ),
    plot(
      "p99 of write and fsync",
      latencies((it) => it.fsync),
      micros,
      "card latency",
    ),
  );
  byId("chain").replaceChildren(...threads(status));
  byId("members").replaceChildren(
    table(
      ["Server", "Role", "Address", "#Log entries behind"],
      status.members.map((it) => memberRow(status, it)),
    ),
    status.members.some((it) => it.lag !== null)
      ? ""
      : note("Only the leader knows how far behind each member is."),
  );
}
