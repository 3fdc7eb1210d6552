// What a link or a draft holds. docs/playground.md describes the stored forms.
import * as v from "valibot";
import { MAX_CODE_LENGTH } from "../code/syntax.ts";

export const FORMAT_VERSION = 1;

const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));

export const Document = v.object({
  code: v.pipe(v.string(), v.maxLength(MAX_CODE_LENGTH)),
  seed: v.optional(count, 0),
  /** The training step to stop at. Without it, training plays. */
  step: v.optional(count),
  /** The place on the timeline. Without it, the end. */
  position: v.optional(count),
  /** The id of the selected node. */
  selected: v.optional(count),
});
export type Document = v.InferOutput<typeof Document>;
