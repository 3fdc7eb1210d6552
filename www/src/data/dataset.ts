// The form in which a data set reaches the worker, where it becomes `data.<name>`.

/** The contents of one tensor. Bytes are pixels, which become numbers from 0 to 1. */
export interface Field {
  shape: number[];
  values: Float32Array<ArrayBuffer> | Int32Array<ArrayBuffer> | Uint8Array<ArrayBuffer>;
}

export type Contents = Field | string[] | { [name: string]: Contents };

export type Dataset =
  { format: "contents"; contents: Contents } | { format: "npy" | "safetensors"; bytes: Uint8Array<ArrayBuffer> };

export function isField(contents: Contents): contents is Field {
  return "values" in contents && ArrayBuffer.isView(contents.values);
}
