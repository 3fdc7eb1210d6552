// The one scale on which signed values run from blue to orange.

export type Rgb = [red: number, green: number, blue: number];

export const SCALE = {
  light: { negative: [38, 115, 214], zero: [247, 248, 250], positive: [236, 118, 16] },
  dark: { negative: [77, 159, 255], zero: [33, 37, 46], positive: [255, 151, 56] },
} satisfies Record<string, Record<string, Rgb>>;

/**
 * How far from zero a value is drawn, from 0 at 10⁻⁶ to 1 at 10. The scale is the same for every tensor, since a scale
 * per tensor would hide a vanishing gradient. It is logarithmic, and bent so that ordinary sizes get most of the range.
 */
export function strength(value: number): number {
  const decades = (Math.log10(Math.abs(value)) + 6) / 7;
  return decades > 0 ? Math.min(decades, 1) ** 2.5 : 0;
}

/** The colour of a value on a light or a dark page. NaN gets zero's colour, for the caller to hatch. */
export function signedColor(value: number, dark = false): Rgb {
  const { negative, zero, positive } = dark ? SCALE.dark : SCALE.light;
  const full = value < 0 ? negative : positive;
  const share = strength(value);
  return zero.map((channel, i) => Math.round(channel + (full[i] - channel) * share)) as Rgb;
}
