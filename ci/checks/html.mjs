// Run by ci/checks/html, in the folder that holds the pages.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.argv[2],
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

// Also checks that the page asks for nothing, opens no dialog and logs no error.
async function visit(name, options, check) {
  const page = await browser.newPage({ viewport: { width: 1000, height: 900 }, ...options });
  const url = pathToFileURL(`${name}.html`).href;
  const trouble = [];
  page.on("request", (request) => request.url() === url || trouble.push(request.url()));
  page.on("pageerror", (error) => trouble.push(error));
  page.on("console", (message) => trouble.push(message.text()));
  page.on("dialog", (dialog) => trouble.push(dialog.message()) && dialog.dismiss());
  await page.goto(url);
  await check(page);
  assert.deepEqual(trouble, []);
  await page.close();
}

async function pointAt(page, selector) {
  const box = await page.locator(selector).first().boundingBox();
  await page.mouse.move(box.x + box.width / 2, box.y + box.height / 2);
  return page.locator(".tip:visible").innerText();
}

const top = async (page, selector) => (await page.locator(selector).first().boundingBox()).y;

for (const [colorScheme, paper] of [["light", "rgb(255, 255, 255)"], ["dark", "rgb(20, 23, 28)"]]) {
  test(`a refusal crosses the cap, and hovering explains it (${colorScheme})`, () =>
    visit("stacks", { colorScheme }, async (page) => {
      assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), paper);
      assert.match(await page.locator(".cause").first().innerText(), /stacks of kernel add/);
      const legend = await page.locator(".legend span").allInnerTexts();
      assert.deepEqual(legend, ["buffers", "stacks", "context", "neighbours", "refused", "the run's peak, 13380 MiB"]);
      assert.ok((await top(page, ".refusal")) < (await top(page, ".cap")));
      assert.ok((await top(page, ".cap")) < (await top(page, ".band.buffers")));
      assert.ok((await top(page, ".band.buffers")) < (await top(page, ".band.stacks")));
      assert.match(await page.locator("tbody tr").first().innerText(), /9916 MiB.*stacks.*"add"/s);

      const tip = await pointAt(page, ".refusal");
      assert.match(tip, /asked 3000 MiB for a buffer.*more would have.*take at cl\.c:\d+/s);
      await page.screenshot({ path: `stacks-${colorScheme}.png`, fullPage: true });
      await page.mouse.move(0, 0);
      assert.equal(await page.locator(".tip:visible").count(), 0);
    }));
}

for (const [name, call] of [["keccak", "cuLaunchKernelEx"], ["later", "clEnqueue"]]) {
  test(`a kernel's stacks are the cause when ${call} is refused`, () =>
    visit(name, {}, async (page) => {
      const causes = await page.locator(".cause").allInnerTexts();
      assert.equal(causes.length, 1);
      assert.match(causes[0], /stacks of kernel .* bytes x 84 SMs x 1536 threads/s);
      assert.ok((await pointAt(page, ".refusal")).startsWith(call));
      await page.screenshot({ path: `${name}.png`, clip: { x: 0, y: 0, width: 1000, height: 556 } });
    }));
}

test("the keyboard walks the chart, which fits a phone", () =>
  visit("stacks", { viewport: { width: 400, height: 800 } }, async (page) => {
    await page.locator("svg").press("End");
    await page.locator("svg").press("ArrowLeft");
    assert.match(await page.locator(".tip").innerText(), /\+800 MiB/);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);
    await page.screenshot({ path: "phone.png", fullPage: true });
  }));

test("a thinned run still shows its one spike", () =>
  visit("long", {}, async (page) => {
    assert.match(await page.locator("p.note").innerText(), /thinned/);
    assert.match(await pointAt(page, ".peak"), /\+9000 MiB/);
    assert.ok(Math.abs((await top(page, ".band.buffers")) - (await top(page, ".peak"))) < 6);
    await page.screenshot({ path: "long.png", fullPage: true });
  }));

test("each device has a chart and a table", () =>
  visit("two", {}, async (page) => {
    const peaks = await page.locator("tbody tr:first-child").allInnerTexts();
    assert.deepEqual(peaks.map((row) => row.split("\t")[0]), ["100 MiB", "9000 MiB"]);
    assert.equal(await page.locator("svg").count(), 2);
    await page.screenshot({ path: "two.png", fullPage: true });
  }));

test("a program's name stays text", () =>
  visit("markup", {}, async (page) => {
    const name = '<img src=x onerror=alert(1)>"&amp;';
    assert.ok((await pointAt(page, ".refusal")).includes(name));
    assert.ok((await page.locator("pre").first().innerText()).includes(name));
    assert.equal(await page.locator("img").count(), 0);
    await page.screenshot({ path: "markup.png", fullPage: true });
  }));

for (const colorScheme of ["light", "dark"]) {
  test(`the gate's page has tests by cards, and each cell leads to its case (${colorScheme})`, () =>
    visit("gate", { colorScheme }, async (page) => {
      const cards = await page.locator(".grid thead th").allInnerTexts();
      assert.deepEqual(cards.slice(0, 3).map((card) => card.split("\n")[0]), ["Test", "rtx-3060", "t4"]);
      const cell = (test) => page.locator(".grid tbody tr", { hasText: test }).locator("a").first();
      assert.match(await cell("tests::prove").innerText(), /MiB short.*failed/s);
      assert.match(await cell("tests::verifies").innerText(), /^partial$/);
      assert.match(await cell("<img src=x").innerText(), /new/);
      assert.equal(await page.locator("img").count(), 0);

      const grown = page.locator(".case", { hasText: "tests::prove@device=a10" });
      assert.match(await grown.innerText(), /8000 MiB in commit at copes\.c:\d+/);
      const [before, after] = [".before", ".after"].map((side) => grown.locator(`svg ${side}`).boundingBox());
      assert.ok((await after).y < (await before).y);
      await page.screenshot({ path: `gate-${colorScheme}.png`, fullPage: true });

      const passed = page.locator(".case", { hasText: "tests::verifies@device=rtx-3060" }).locator("svg");
      assert.equal(await passed.isVisible(), false);
      await cell("tests::verifies").click();
      await passed.waitFor();
    }));
}

test("the gate's page fits a phone", () =>
  visit("gate", { viewport: { width: 400, height: 800 } }, async (page) => {
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);
  }));

test("each card is a line, with a mark at the largest value that it takes", () =>
  visit("largest", {}, async (page) => {
    assert.equal(await page.locator("svg .card").count(), 5);
    const marks = await page.locator("svg .answer").allTextContents();
    assert.deepEqual(marks, ["rtx-3070: 12", "rtx-3060: 13", "t4: 13", "rtx-5080: 13", "rtx-4090: 14"]);
    await page.screenshot({ path: "largest.png", fullPage: true });
  }));
