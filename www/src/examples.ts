// The examples, in the order of the menu. Their code is in www/examples.

export interface Example {
  /** Its file's name, and its address: `#neuron`. */
  id: string;
  title: string;
  code: string;
  /** The variable that the inspector opens on. */
  selected?: string;
  showsFusion?: boolean;
}

const files = import.meta.glob<string>("../examples/*.js", { query: "?raw", import: "default", eager: true });

export const EXAMPLES: Example[] = [
  { id: "neuron", title: "One neuron", selected: "w" },
  { id: "fan-out", title: "A value used twice", selected: "x" },
  { id: "matmul", title: "Matmul with a bias", selected: "b" },
  { id: "check", title: "Check my softmax gradient" },
  { id: "valley", title: "SGD, momentum and Adam" },
  { id: "spiral", title: "Spiral classifier" },
  { id: "vanishing", title: "Twenty sigmoid layers" },
  { id: "rnn", title: "An unrolled RNN" },
  { id: "nan", title: "Two NaNs" },
  { id: "attention", title: "One attention head", selected: "tokens" },
  { id: "newton", title: "The gradient of a gradient" },
  { id: "fusion", title: "Before and after fusion", showsFusion: true },
  { id: "mnist", title: "A CNN on MNIST" },
].map((example) => ({ ...example, code: files[`../examples/${example.id}.js`].trimEnd() }));
