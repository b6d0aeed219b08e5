// What is said of a request, above its waterfall.

/** @type {Map<string, string>} */
const whys = new Map([
  ["lock", "waiting for a lock"],
  ["channel", "waiting on a channel"],
  ["wait", "waiting for other goroutines"],
  ["sleep", "asleep"],
  ["network", "waiting for the network"],
  ["syscall", "in a system call"],
  ["native", "in native code"],
  ["running", "running Go code"],
  ["starved", "starved of processor time"],
  ["throttled", "throttled by its CPU limit"],
  ["gc", "held up by the garbage collector"],
]);

/** @param {string} why */
function whyOf(why) {
  return whys.get(why) ?? why;
}

/**
 * @param {Req} request
 * @param {Req} latest the last state of the same request
 * @param {(row: number) => void} select
 */
function drawAnswer(request, latest, select) {
  const [top] = request.rows;
  const states = [...(latest.earlier ?? []), latest].sort((a, b) => a.at - b.at || a.rows[0].length - b.rows[0].length);
  const missing = [
    request.leftOut > 0 && `The page has no room for its ${count(request.leftOut, "shortest range")}.`,
    request.dropped > 0 && `The recorder dropped ${count(request.dropped, "range")} of it.`,
  ].filter(Boolean);
  return el(
    "section",
    "answer",
    el("h1", "", named(textOf(top.service), textOf(top.name)), stateTags(request)),
    el("p", `sentence ${request.outcome}`, sentence(request, select)),
    el(
      "p",
      "quiet facts",
      el("span", "", clock(request.at, true), data.began > 0 && " UTC"),
      request.trace && el("span", "", "trace ", link({ filter: request.trace }, "", el("code", "", request.trace))),
      request.orphan && el("span", "", "its parent is not in the files"),
      request.rule && el("span", "", `kept by the rule ${request.rule}`),
      request.chain?.[0].workedOut && request.compared > 0 && el("span", "", `worked out from ${count(request.compared, "request")}`),
      states.length > 1 && states.map((state) => stateLink(state, state === request)),
    ),
    missing.length > 0 && el("p", "notes", missing.join(" ")),
  );
}

/**
 * @param {Req} state
 * @param {boolean} shown
 */
function stateLink(state, shown) {
  const [top] = state.rows;
  const whose = severalServices && top.service ? `${textOf(top.service)}'s` : "its";
  const last = top.unfinished ? "its last state" : "its end";
  const label = `${state.snapshot ? `${whose} snapshot ${state.snapshot}` : last}, at ${duration(top.length)}`;
  return shown ? el("b", "", label) : link({ request: state.key }, "", label);
}

/**
 * Says how long a request took, and follows its chain of culprits.
 * @param {Req} request
 * @param {(row: number) => void} select
 * @returns {Content}
 */
function sentence(request, select) {
  const [top] = request.rows;
  const chain = request.chain ?? [];
  const mention = (/** @type {number} */ row, /** @type {string} */ name) =>
    row < 0 ? el("b", "", name) : button(name, () => select(row));
  const failure = request.rows[request.failure];
  return [
    top.unfinished ? "Still running after " : "Took ",
    el("b", "", duration(top.length)),
    top.usual ? `, where ${duration(top.usual)} is usual. ` : ". ",
    chain.map((blame, n) => {
      const before = n > 0 ? chain[n - 1].service : textOf(top.service);
      const place = blame.service !== before && blame.service;
      const opening = place ? ["In ", el("b", "", place), ", "] : n > 0 && "Under that, ";
      const words = blamed(request, blame, n === chain.length - 1, mention(blame.row, blame.culprit));
      return [opening, opening ? words[0] : words[0][0].toUpperCase() + words[0].slice(1), words[1]];
    }),
    chain.length === 0 && request.outcome === "slow" && "No one range explains half of the delay. ",
    failure && [
      top.failed ? "It failed in " : "Its own status is no error, but there was one in ",
      failure.service !== top.service && `${textOf(failure.service)}'s `,
      mention(request.failure, textOf(failure.name)),
      request.error && [": ", el("code", "", request.error)],
      ".",
    ],
  ];
}

/**
 * Returns the first words about one link of the chain, and the rest.
 * @param {Req} request
 * @param {Blame} blame
 * @param {boolean} last
 * @param {Content} culprit
 * @returns {[string, Content]}
 */
function blamed(request, blame, last, culprit) {
  const why = [
    el("b", "", whyOf(blame.why)),
    blame.whyFor > 0 && ` for ${duration(blame.whyFor)}`,
    blame.whyAt && [" at ", el("code", "", blame.whyAt)],
    ". ",
  ];
  if (!blame.culprit) return ["the whole process was ", why];
  const usualCalls = Math.round(blame.usualCalls);
  const figures = [
    blame.peer && ` (to ${blame.peer})`,
    `: ${request.rows[blame.row]?.unfinished ? "at least " : ""}${duration(blame.self)}`,
    blame.calls > 1 && ` in ${count(blame.calls, "call")}`,
    blame.usualSelf > 0 && `, usually ${duration(blame.usualSelf)}`,
    usualCalls > 0 && usualCalls !== blame.calls && ` in ${count(usualCalls, "call")}`,
    ". ",
  ];
  if (!last) return ["it waited for ", [culprit, figures]];
  const itself = blame.row === 0 || (blame.row > 0 && request.rows.some((row) => row.above === blame.row && row.kind !== "inferred"));
  const lead = request.outcome === "alone" ? "most of the time is in " : "the culprit is ";
  return [lead, [culprit, itself && !blame.peer && " itself", figures, blame.why && ["It was ", why]]];
}
