import type { Simulator } from "../../simulator";
import { isAvailableIn } from "../../simulator/state/locations";
import type { ImageProperties } from "../../simulator/state/model";
import { UsageError } from "../errors";
import type { SimulatorCommandOptions } from "./command";

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** A program may name an image by its id, its name or an alias. */
function findImage(sim: Simulator, location: string, reference: string): string | undefined {
  const { items } = sim.byHand<{ items: { id: string; properties: ImageProperties }[] }>("GET", "/images?depth=1");
  return items.find(
    ({ id, properties }) =>
      isAvailableIn(location, properties.location) &&
      [id, properties.name, ...properties.imageAliases].includes(reference),
  )?.id;
}

export function configureImages(sim: Simulator, options: SimulatorCommandOptions): void {
  const { location, image = [], privateImage = [], badImage = [] } = options;
  for (const name of [...image, ...privateImage]) {
    if (!findImage(sim, location, name))
      sim.addImage({ name, id: name.match(UUID)?.[0], location, public: image.includes(name) });
  }
  const badIds = badImage.map((reference): string => {
    const id = findImage(sim, location, reference);
    if (id) return id;
    throw new UsageError(
      `--bad-image ${reference} is not an image in ${location}. Add it with --image or --private-image.`,
    );
  });
  sim.guests.healthy = ({ imageId }): boolean => !badIds.includes(imageId);
}
