const UNITS = [
  ["year", 365 * 86_400_000],
  ["month", 30 * 86_400_000],
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

/** Formats `time`, in epoch milliseconds, as a relative time such as "5m ago". */
export function formatRelativeTime(time: number): string {
  const elapsed = Date.now() - time;
  const unit = UNITS.find(([, length]) => elapsed >= length);
  const format = new Intl.RelativeTimeFormat("en", { style: "narrow" });
  return unit ? format.format(-Math.floor(elapsed / unit[1]), unit[0]) : "just now";
}
