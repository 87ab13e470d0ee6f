// Interprets the control codes in text that a program wrote for a terminal.
import Anser from "anser";

/** Operating system commands, control sequences other than colour codes, and all shorter escapes. An overlong colour code would take quadratic time. */
const ignoredEscapes = /\x1b(?!\[[\d;]{0,64}m)(?:\][^\x07\x1b\n]*\x07?|\[[0-?]*[ -/]*[@-~]?|[ -/]*[0-~]?)/g;
/** Theme tones replace the terminal's colours, so that text is legible on both backgrounds. */
const tonesByColour = new Map([["red", "bad"], ["green", "good"], ["yellow", "warn"], ["blue", "busy"], ["cyan", "busy"], ["magenta", "lost"]]);

/** A progress bar redraws its line after a carriage return. */
const keepLastRedraw = (line: string) => line.split("\r").findLast(Boolean) ?? "";

export const parseTerminalText = (text: string) =>
  Anser.ansiToJson(text.replace(ignoredEscapes, "").split("\n").map(keepLastRedraw).join("\n"), { use_classes: true, remove_empty: true })
    .map(({ content, fg }) => ({ text: content, tone: tonesByColour.get(fg?.split("-").at(-1) ?? "") }));

export const removeControlCodes = (text: string) => parseTerminalText(text).map((span) => span.text).join("");
