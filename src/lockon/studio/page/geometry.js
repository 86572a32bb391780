// Points are [x, y], boxes [x, y, w, h], and polygons lists of points.

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
export const holds = ([x, y, w, h], [px, py]) => x <= px && px <= x + w && y <= py && py <= y + h;
export const pairs = numbers => numbers.flatMap((x, n) => n % 2 ? [] : [[x, numbers[n + 1]]]);
export const touch = ([x, y, w, h], [u, v, across, down]) => x < u + across && u < x + w && y < v + down && v < y + h;

export function boxOf([x0, y0, x1, y1]) {
  return [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)].map(value => Math.round(value * 100) / 100);
}

export function encloses(polygon, [x, y]) {
  const crossed = polygon.filter(([x0, y0], n) => {
    const [x1, y1] = polygon.at(n - 1);
    return y0 > y !== y1 > y && x < x0 + (y - y0) * (x1 - x0) / (y1 - y0);
  });
  return crossed.length % 2 === 1;
}
