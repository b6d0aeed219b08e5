// The first view: requests, grouped by their cause.

/** How many of a group's requests are listed at first, and how many more at each step. */
const listed = { first: 5, more: 200 };

/** @param {string} typed what is in the filter */
function drawList(typed) {
  const query = new Query(typed);
  const filtered = query.words.length > 0;
  const matches = data.groups
    .map((group) => ({ group, requests: group.requests.filter((request) => query.matches(request)) }))
    .filter(({ requests }) => !filtered || requests.length > 0);
  const found = matches.reduce((sum, { requests }) => sum + requests.length, 0);
  const groups = matches.map(({ group, requests }, n) => drawGroup(group, requests, typed, n < (filtered ? 5 : 1)));
  const heading = el("h1", "", filtered ? `${count(found, "request")} on this page matched` : headline());
  heading.setAttribute("aria-live", "polite");
  const span = data.began ? `${clock(0, true)} UTC, for ${duration(data.length)}` : duration(data.length);
  return el(
    "div",
    "list",
    heading,
    el("p", "quiet files", `${span} · ${data.files.slice(0, 6).join(", ")}`, data.files.length > 6 && ", …"),
    data.notes.length > 0 &&
      el(
        "ul",
        "notes",
        data.notes.map((note) => el("li", "", note)),
      ),
    groups.length > 0 &&
      el(
        "div",
        "group-line heads",
        el("span", "", "Request and cause"),
        el("span", "number", "Count"),
        el("span", "number", "Time lost"),
        el("span", "plot", el("span", "", clock(0).slice(0, -4) || "0"), el("span", "", plotEnd())),
      ),
    groups,
  );
}

function plotEnd() {
  return data.began && data.length > 2e9 ? clock(data.length).slice(0, -4) : `+${duration(data.length)}`;
}

function headline() {
  const { slow, failed, contained, unfinished } = data.troubles;
  const parts = Object.entries({ slow, failed, "with an error inside": contained, unfinished });
  const troubles = parts.filter(([, n]) => n > 0).map(([what, n]) => `${n.toLocaleString("en")}\u00a0${what}`);
  return count(data.total, "request") + (troubles.length > 0 ? `: ${troubles.join(", ")}` : "");
}

/**
 * @param {Group} group
 * @param {Req[]} requests those of its own that match the filter
 * @param {string} typed
 * @param {boolean} open
 */
function drawGroup(group, requests, typed, open) {
  const all = group.count.toLocaleString("en");
  const summary = el(
    "summary",
    "group-line",
    el(
      "span",
      "cause",
      el("span", "title", named(group.service, group.name), group.unfinished && tag("unfinished", "⋯ unfinished")),
      group.outcome !== "failed" && el("span", "reason", causeOf(group)),
      group.whyAt && el("code", "", group.whyAt, group.otherLines > 0 && `, and ${count(group.otherLines, "other line")}`),
      group.failure && drawFailure(group),
    ),
    el("span", "number count", typed.trim() && requests.length < group.count ? `${requests.length} of ${all}` : all),
    el("span", "number lost", lostTime(group)),
    drawPlot(group),
  );
  const details = el("details", `group ${group.outcome}`, summary);
  const show = () => details.childElementCount === 1 && details.append(drawRequests(group, requests, typed));
  details.addEventListener("toggle", show);
  details.open = open;
  if (open) show();
  return details;
}

/** @param {Group} group */
function lostTime({ lost, atMost, unfinished }) {
  const bound = unfinished ? (atMost ? "" : "≥\u00a0") : atMost ? "≤\u00a0" : "";
  return lost > 0 ? bound + duration(lost) : "–";
}

/**
 * Returns a name, after its service where the page has several.
 * @param {string} service
 * @param {string} name
 */
function named(service, name) {
  return [severalServices && service && [el("span", "service", service), " "], el("b", "", name)];
}

/**
 * @param {Group} group
 * @returns {Content}
 */
function causeOf(group) {
  const culprit = group.culprit && named(group.culpritService === group.service ? "" : group.culpritService, group.culprit);
  const elsewhere = !culprit && group.culpritService !== group.service && group.culpritService;
  const causes = {
    slow: [
      culprit ? [tag("culprit", "▲ culprit"), culprit, group.peer && ` to ${group.peer}`] : !group.why && "slow, with no single culprit",
      group.why && [culprit && ", ", elsewhere && [el("span", "service", elsewhere), " was "], whyOf(group.why)],
    ],
    failed: "",
    alone: [`took ${duration(group.longest)}`, culprit && [", mostly in ", culprit], "; nothing to compare it with"],
    ordinary: `as usual: about ${duration(group.usual)}, and ${duration(group.longest)} at most`,
  };
  return causes[group.outcome];
}

/**
 * Says where a group's errors began, and lists the commonest.
 * @param {Group} group
 */
function drawFailure(group) {
  const others = group.count - group.errors.reduce((sum, error) => sum + error.count, 0);
  const place = named(group.failureService === group.service ? "" : group.failureService, group.failure);
  return [
    el("span", "reason", failureTag(group.contained), group.contained ? "at " : "in ", place),
    group.errors.map((error) => el("code", "", error.count < group.count && `${error.count.toLocaleString("en")} × `, error.message)),
    group.errors.length > 0 && others > 0 && el("code", "", `and ${count(others, "other")}`),
  ];
}

/** @param {boolean} contained whether the request's own status is no error */
function failureTag(contained) {
  return contained ? tag("plain", "error inside") : tag("failed", "✕ failed");
}

/** @param {Group} group */
function drawPlot(group) {
  const [most, width] = [Math.max(...group.plot), 100 / group.plot.length];
  const bars = group.plot.flatMap((n, bin) => {
    const height = 15 + (85 * n) / most;
    return n > 0 ? [[bin * width, 100 - height, width * 0.8, height]] : [];
  });
  const bins = [group.plot.findIndex(Boolean), group.plot.findLastIndex(Boolean) + 1];
  const [from, to] = bins.map((bin) => clock((bin * data.length) / group.plot.length));
  const plot = el("span", "plot", picture({ bars }));
  return Object.assign(plot, { role: "img", title: `Between ${from} and ${to}; the tallest bar is ${most}` });
}

/**
 * @param {Group} group
 * @param {Req[]} requests
 * @param {string} typed
 */
function drawRequests(group, requests, typed) {
  const list = el("div", "requests");
  const more = button("", () => add(listed.more)[0].focus());
  let drawn = 0;
  const add = (/** @type {number} */ n) => {
    const lines = requests.slice(drawn, drawn + n).map((request) => drawRequestLine(request, typed));
    drawn += lines.length;
    more.before(...lines);
    more.textContent = `Show ${Math.min(listed.more, requests.length - drawn)} more`;
    more.hidden = drawn === requests.length;
    return lines;
  };
  const absent = group.count - group.requests.length;
  fill(list, [more, absent > 0 && el("p", "quiet", `${count(absent, "milder request")} found no room on this page.`)]);
  add(listed.first);
  return list;
}

/**
 * @param {Req} request
 * @param {string} typed
 */
function drawRequestLine(request, typed) {
  const [top] = request.rows;
  return link(
    { request: request.key, filter: typed },
    "request-line",
    el("span", "took", top.unfinished && "≥\u00a0", duration(top.length)),
    el("span", "", clock(request.at)),
    el("code", "", request.trace || textOf(top.name)),
    el("span", "", stateTags(request)),
  );
}

/** @param {Req} request */
function stateTags(request) {
  return [
    request.failure >= 0 && failureTag(!request.rows[0].failed),
    request.snapshot
      ? tag("unfinished", `⋯ snapshot ${request.snapshot}`)
      : request.rows[0].unfinished && tag("unfinished", "⋯ unfinished"),
  ];
}
