import { memo } from "react";
import type { Card } from "../../api/types";
import { counted, memory, model, percent, slice as sliceText } from "../../format";
import { hueOf } from "../../ui/colours";
import { State } from "../../ui/marks";
import { conditionOf, piecesOf, type Piece } from "./pieces";

const part = (fraction: number) => `${100 * fraction}%`;

function PieceOfCard({ piece, hasWords }: { piece: Piece; hasWords: boolean }) {
  const place = { left: part(piece.left), width: part(piece.width) };
  if (piece.kind !== "slice") {
    const words = piece.kind === "outside" ? "outside" : piece.profile;
    return (
      <span
        className={piece.kind === "outside" ? "piece outside" : "piece idle"}
        style={place}
        title={words}
      >
        {hasWords && <small>{words}</small>}
      </span>
    );
  }
  const { slice } = piece;
  const name = slice.name ?? slice.job;
  return (
    <span
      className="piece"
      style={{ ...place, ...hueOf(slice.project) }}
      title={`${name}, ${slice.user} in ${slice.project}: ${sliceText(slice)}, ${memory(slice.used_memory_mib)} used`}
    >
      {hasWords && (
        <>
          <b>{name}</b>
          <small>
            {slice.project} · {slice.profile ?? memory(slice.memory_mib)}
          </small>
        </>
      )}
      <i style={{ width: part(piece.used) }} />
    </span>
  );
}

export function CardBar({ card, hasWords }: { card: Card; hasWords: boolean }) {
  return (
    <span className={`bar ${conditionOf(card)}`}>
      {piecesOf(card).map((piece) => (
        <PieceOfCard key={piece.left} piece={piece} hasWords={hasWords} />
      ))}
    </span>
  );
}

/** A small one is its bar alone. */
export const CardTile = memo(function CardTile({
  card,
  isSmall,
  onOpen,
}: {
  card: Card;
  isSmall: boolean;
  onOpen: (uuid: string) => void;
}) {
  const condition = conditionOf(card);
  const outsiders = card.outside_processes.length;
  if (isSmall) {
    const label = `GPU ${card.index} of ${card.node ?? "the server"}: ${model(card.model)}, ${condition}, ${counted(card.slices.length, "slice")}`;
    return (
      <button
        type="button"
        className="card small"
        aria-label={label}
        title={label}
        onClick={() => onOpen(card.uuid)}
      >
        <CardBar card={card} hasWords={false} />
        {condition !== "healthy" && (
          <b className={`badge ${condition}`}>{condition === "faulty" ? "!" : "–"}</b>
        )}
      </button>
    );
  }
  return (
    <button type="button" className="card" onClick={() => onOpen(card.uuid)}>
      <span className="line">
        <b>GPU {card.index}</b> {model(card.model)} {card.mig && <span className="state">MIG</span>}
        {condition !== "healthy" && <State of={condition} />}
        {outsiders > 0 && <span className="state warning">{outsiders} outside</span>}
      </span>
      <CardBar card={card} hasWords />
      <small className="line">
        <span>
          {memory(card.allocated_memory_mib)} allocated
          {card.healthy && ` · ${memory(card.used_memory_mib)} used`}
        </span>
        <span className="end">
          {card.healthy &&
            card.utilization_percent !== null &&
            `${percent(card.utilization_percent)} busy`}
        </span>
      </small>
    </button>
  );
});
