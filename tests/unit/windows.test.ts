import { expect } from "chai";
import { formatNextOpening, isOpen } from "../../provider/planning/windows";
import type { MaintenanceWindow } from "../../spec/policies";

const checkOpenAt = (window: MaintenanceWindow, ...times: string[]) =>
  times.map((time) => isOpen([window], Date.parse(time)));
const night: MaintenanceWindow = { days: ["Sunday"], start: "02:30", durationMinutes: 60, timeZone: "Europe/Berlin" };

describe("maintenance windows", () => {
  it("are always open when there are none", () => {
    expect(isOpen([], 0)).to.equal(true);
  });

  it("include their start and exclude their end, in UTC by default", () => {
    const times = ["01:59:59", "02:00:00", "02:29:59", "02:30:00"].map((time) => `2027-01-05T${time}Z`);
    expect(checkOpenAt({ start: "02:00", durationMinutes: 30 }, ...times)).to.deep.equal([false, true, true, false]);
  });

  it("belong to the day on which they open, across midnight", () => {
    const window: MaintenanceWindow = { days: ["Sunday"], start: "23:00", durationMinutes: 120 };
    expect(checkOpenAt(window, "2027-01-11T00:30Z", "2027-01-10T00:30Z")).to.deep.equal([true, false]);
  });

  it("take the weekday from their own zone", () => {
    const window = { ...night, timeZone: "Pacific/Auckland" };
    expect(checkOpenAt(window, "2027-01-09T13:30Z", "2027-01-10T13:30Z")).to.deep.equal([true, false]);
  });

  it("still open in full when the clocks skip their start", () => {
    const times = ["01:29", "01:30", "02:29", "02:30"].map((time) => `2027-03-28T${time}Z`);
    expect(checkOpenAt(night, ...times)).to.deep.equal([false, true, true, false]);
    expect(formatNextOpening([night], Date.parse("2027-03-27T00:00Z"))).to.equal(
      "Sunday 2027-03-28 03:30 Europe/Berlin",
    );
  });

  it("open once when the clocks repeat their start", () => {
    const times = ["00:29", "00:30", "01:29", "01:30"].map((time) => `2027-10-31T${time}Z`);
    expect(checkOpenAt(night, ...times)).to.deep.equal([false, true, true, false]);
  });

  it("name the earliest opening of several, up to a week ahead", () => {
    const justClosed = Date.parse("2027-01-03T03:00Z");
    expect(formatNextOpening([night], justClosed)).to.equal("Sunday 2027-01-10 02:30 Europe/Berlin");
    expect(formatNextOpening([night, { start: "01:00", durationMinutes: 5 }], justClosed)).to.equal(
      "Monday 2027-01-04 01:00 UTC",
    );
  });

  it("refuse an unknown time zone rather than stay closed", () => {
    expect(() => isOpen([{ ...night, timeZone: "Berlin" }], 0)).to.throw(/"Berlin" is not a time zone/);
  });
});
