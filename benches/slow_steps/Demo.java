package com.example.store;

import java.util.ArrayList;
import java.util.List;

/* Keeps the stock of a small shop. */
public class Inventory {
    private List<Item> items = new ArrayList<Item>();
    private int capacity;

    public Inventory(int capacity) {
        this.capacity = capacity;
    }

    // Adds an item, unless the shop is full.
    public boolean add(Item item) {
        if (items.size() >= capacity || item == null) {
            System.out.println("No room for " + item.getName());
            return false;
        }
        items.add(item);
        return true;
    }

    public int totalPrice(int discount) {
        int total = 0;
        for (int i = 0; i < items.size(); i++) {
            Item item = items.get(i);
            total = total + item.getPrice() * (100 - discount) / 100;
        }
        while (total > 10000 && discount < 50) {
            total = total - 10;
        }
        return total;
    }
}
