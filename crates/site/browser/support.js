// Builds throwaway projects with the binary in $DBT, and opens their docs in headless Chromium.

import { execFileSync, execSync, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const repository = fileURLToPath(new URL("../../..", import.meta.url));
const binary = process.env.DBT ?? join(repository, "target/debug/dbt");

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execSync("command -v chromium || command -v google-chrome").toString().trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
const scratch = mkdtempSync(join(tmpdir(), "siltstone-site-"));

after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

/** Runs `commands` and `docs generate` in the demo project with `files` added, and returns the address of its page. */
export function docsOf(files, ...commands) {
  const cwd = mkdtempSync(join(scratch, "project-"));
  cpSync(join(repository, "fixtures/shop"), cwd, { recursive: true });
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  }
  // A command that fails is part of the story: the page shows it.
  for (const command of commands) spawnSync(binary, [...command.split(" "), "--quiet"], { cwd });
  execFileSync(binary, ["docs", "generate", "--quiet"], { cwd });
  return pathToFileURL(join(cwd, "target/index.html")).href;
}

/** Opens a page for one test, which fails on any script error, dialog, blocked content or request to a server. */
export async function visit(test, url) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => request.url().startsWith("file:") || faults.push(`a request: ${request.url()}`));
  test.after(async () => {
    await page.close();
    if (faults.length > 0) throw new Error(faults.join("\n"));
  });
  await page.goto(url);
  return page;
}

/** Waits until the view with this title is shown. */
export const arrivesAt = (page, title) => page.getByRole("heading", { level: 1, name: title, exact: true }).waitFor();

export const boxNames = async (page) => (await page.locator(".box .label").allTextContents()).sort();
