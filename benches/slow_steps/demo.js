class Übersicht extends Tabelle {
  constructor(größe, 名前) { this.größe = größe; this.名前 = 名前 ?? "none"; }
  static leer() { return new Übersicht(0, null); }
}
// Sums the orders of each customer.
async function загрузить(адрес, { limit, décalage }) {
  const ответ = await fetch(`${адрес}?limit=${limit}`, { method: 'GET', décalage });
  if (!ответ.ok) { throw new Error("failed: " + ответ.status); }
  let σύνολο = 0;
  for (const [clé, valeur] of Object.entries(await ответ.json())) {
    try {
      σύνολο += valeur.items.filter(é => é.prix > 0).map(é => é.prix * (é.quantité || 1))[0];
    } catch (erreur) { console.log(clé, erreur?.message); continue; }
  }
  for (let i = 0; i < limit; i++) { σύνολο = σύνολο > 100.5 ? σύνολο / 2 : σύνολο + i; }
  return { σύνολο, moyenne: σύνολο / limit };
}
